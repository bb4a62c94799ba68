from pathlib import Path

import numpy as np
import pytest

from replication.datasets.locations import Locations
from replication.datasets.user_data import OwnData, read_examples
from replication.errors import BadInput

X = np.random.default_rng(0).standard_normal((60, 4))
Y = np.arange(60) % 3 * 5


@pytest.mark.parametrize(
    ("arrays", "label"),
    [
        ({"X": X, "y": Y}, None),
        ({"features": X, "labels": Y[:, None].astype(float)}, None),
        ({"measured": X, "Kind": Y}, "kind"),
    ],
)
def test_archives(tmp_path, arrays, label):
    np.savez(tmp_path / "a.npz", **arrays)
    examples = read_examples(tmp_path / "a.npz", label)
    assert (examples.inputs == X).all()
    assert examples.class_numbers().tolist() == Y.tolist()


def test_two_npy_files_with_text_labels(tmp_path):
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", np.array(["b", "a", "c"] * 20))
    examples = read_examples(tmp_path / "x.npy", str(tmp_path / "y.npy"))
    assert examples.class_numbers().tolist() == [1, 0, 2] * 20


def test_a_pickled_array_is_refused(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}, {}]))
    with pytest.raises(BadInput, match="plain array"):
        read_examples(tmp_path / "x.npy")


def test_splits_are_standardised_even_with_a_constant_column(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.column_stack([100 * X + 7, np.full(60, 0.1)]), y=Y)
    data = OwnData(str(tmp_path / "a.npz"), None).load(Locations())
    parts = [data.train.inputs, data.validation.inputs, data.test.inputs]
    assert ([len(part) for part in parts], data.classes) == ([36, 12, 12], 3)
    np.testing.assert_allclose(
        np.mean(np.concatenate(parts) ** 2, axis=0), [1, 1, 1, 1, 0], atol=1e-6
    )


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": X, "b": X}, "its arrays are a, b"),
        ({"x": X}, "no labels"),
        ({"x": X, "y": Y[:9]}, r"cannot have shape \(9,\)"),
        ({"x": np.where(X[7, 2] == X, np.nan, X), "y": Y}, r"index \[7, 2\]"),
        ({"x": X[:20], "y": Y[:20]}, "20 examples"),
        ({"x": X, "y": 0 * Y}, "only one class"),
        ({"x": X, "y": X[:, 0]}, "only one example"),
    ],
)
def test_what_cannot_be_studied_is_named(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(BadInput, match=message):
        OwnData(str(tmp_path / "a.npz"), None).load(Locations())


KERAS = {"x_train": X, "y_train": Y, "x_test": X[:30] + 1, "y_test": Y[:30]}


@pytest.mark.parametrize(
    ("arrays", "options", "chosen"),
    [
        (KERAS, {}, "x_train, and the labels are y_train"),
        (KERAS, {"label": "y_test"}, "x_test, and the labels are y_test"),
        (KERAS, {"inputs": "x_test"}, "x_test, and the labels are y_test"),
        (
            {"train_images": X, "train_labels": Y, "val_images": X, "val_labels": Y},
            {"label": "val_labels"},
            "val_images, and the labels are val_labels",
        ),
        ({"a": X, "b": X, "c": Y}, {"inputs": "b", "label": "c"}, "b, and the labels are c"),
    ],
)
def test_inputs_and_labels_come_from_one_split(tmp_path, arrays, options, chosen):
    np.savez(tmp_path / "a.npz", **arrays)
    examples = read_examples(tmp_path / "a.npz", **options)
    assert examples.notes[0] == f"The inputs are the array {chosen}."
    assert np.array_equal(examples.inputs, arrays[chosen.partition(",")[0]])


def test_labels_are_never_paired_with_another_splits_inputs(tmp_path):
    np.savez(tmp_path / "a.npz", x_train=X, y_test=Y)
    with pytest.raises(BadInput, match="--inputs"):
        read_examples(tmp_path / "a.npz", "y_test")


@pytest.mark.parametrize("spelling", ["%d", "%.1f", "%.18e"])
def test_whole_labels_are_class_numbers_however_they_are_spelt(tmp_path, spelling):
    np.savetxt(tmp_path / "t.csv", np.column_stack([X, Y]), ["%.5f"] * 4 + [spelling], ",")
    assert read_examples(tmp_path / "t.csv", "5").class_numbers().tolist() == Y.tolist()


def test_the_classes_are_counted_and_a_tiny_one_is_warned_of(tmp_path):
    np.savez(tmp_path / "a.npz", x=X, y=["cat"] * 30 + ["dog"] * 28 + ["dgo"] * 2)
    with pytest.warns(UserWarning, match=r"misspelt: 'dgo' \(2\)$"):
        notes = read_examples(tmp_path / "a.npz").notes
    assert notes[-1] == "The classes are 'cat' (30), 'dgo' (2), 'dog' (28)."


def test_columns_to_drop_may_be_any_list_or_one_name():
    expected = OwnData("t.csv", "3", drop=("id",))
    assert {OwnData(Path("t.csv"), 3, np.int64(0), each) for each in (["id"], "id")} == {expected}
