"""A result belongs to the code that made it: the package's files, and its state in this process."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch

from replication.errors import ReplicationError
from replication.networks import activations, mlp
from replication.own_code import PACKAGE
from replication.store import code
from replication.store.code import Code
from replication.studies import activation_maps, nonlinearities, own_data, residual, training
from replication.studies.registry import EXHIBITED
from replication.training import optimisers, schedule
from replication.training.compiled import jit
from tests.keys import keys

SMALL = {"datasets": "waveform", "architectures": 1, "max_depth": 3, "parameter_count": 500}


def test_the_released_digests_are_those_of_this_code():
    assert not Code().in_words(EXHIBITED), "if these edits change no result, run make digests"


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Changes, or with no `old` writes, a file in a copy of the package that keys are made from."""
    ignored = shutil.ignore_patterns("__pycache__", "compiled")
    copy = shutil.copytree(PACKAGE, tmp_path / "replication", ignore=ignored)
    # With its cache, which saves compiling the trainer again.
    shutil.copytree(PACKAGE / "training/compiled", copy / "training/compiled")
    monkeypatch.setattr(code, "PACKAGE", copy)

    def replace(file, old, new):
        text = (copy / file).read_text(encoding="utf-8") if old else ""
        assert old in text
        (copy / file).parent.mkdir(exist_ok=True)
        (copy / file).write_text(text.replace(old, new), encoding="utf-8")

    return replace


def three_keys(run):
    tasks = training.tasks(run)[4], activation_maps.tasks(run)[0], residual.tasks(run)[1]
    return keys(run, tasks)


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("networks/mlp.py", "max(1, math.sqrt", "max(2, math.sqrt", "TFT"),
        ("numerics.py", "digest()[:6]", "digest()[:5]", "TTT"),
        ("training/schedule.py", "error < self.error", "error <= self.error", "TFF"),
        ("datasets/dataset.py", "import hashlib", "import zlib as hashlib", "TFT"),
        ("datasets/tables.py", "no feature columns", "no features", "FFF"),
        ("studies/nlc/sample.py", "generator(seed)", "generator(seed, 1)", "TFF"),
        ("studies/affinity/residual.py", "new_zeros", "new_ones", "FFT"),
        ("studies/nlc/layerwise.py", "1e7", "1e6", "FFF"),
        ("networks/mlp.py", "# Added to", "# It is added\n# to", "FFF"),
        ("networks/mlp.py", '"""Orthogonal weights', '"""Weights', "FFF"),
        ("training/compiled/__init__.py", '"""\n', '"""\nUNUSED = 1\n', "TFF"),
        ("studies/affinity/__init__.py", '"""\n', '"""\nUNUSED = 1\n', "FTT"),
        ("plots/style.py", "#0072B2", "#000000", "FFF"),
    ],
)
def test_an_edit_changes_the_keys_that_it_reaches_until_it_is_undone(
    new_run, edit, file, old, new, changed
):
    released = three_keys(run := new_run())
    edit(file, old, new)
    assert "".join("FT"[a != b] for a, b in zip(three_keys(run), released, strict=True)) == changed
    edit(file, new, old)
    assert three_keys(run) == released


@pytest.mark.parametrize(
    ("file", "statement"),
    [
        ("mine.py", "import replication.mine"),
        ("networks/own_kinds/gain.py", "from replication.networks.own_kinds import gain"),
        ("networks/mine.py", "def later(name):\n    return importlib.import_module(name)"),
        ("networks/gains.json", ""),
        ("studies/nlc/mine.py", "from .mine import gain"),
        ("studies/nlc/mine.py", "from . import mine"),
        ("studies/bridge/mine.py", "def later():\n    import replication.studies.bridge.mine"),
        ("studies/bridge/mine.py", "from replication.studies import mine"),
    ],
)
def test_a_new_file_counts_if_a_task_can_reach_it(new_run, edit, file, statement):
    edit("studies/nlc/sample.py", "import torch\n", f"import torch\n{statement}\n")
    edit(file, "", "1")
    before = three_keys(new_run())[0]
    edit(file, "", "[3]")
    assert three_keys(new_run())[0] != before


def test_no_search_reaches_the_readers_of_users_files_or_the_diagnosis(new_run):
    run = new_run()
    searches = run.tasks(["training", "families", "fitting"])
    reached = Code().reached(frozenset().union(*(each.modules for each in searches)))
    assert "replication.training.compiled.passes" in reached
    apart = ("tables", "cells", "columns", "user_data", "checkpoints", "diagnosis.", "plain.")
    assert not [name for name in reached if any(f".{each}" in name for each in apart)]


def test_an_edit_that_no_exhibit_reaches_needs_no_release(new_run, edit):
    edit("datasets/tables.py", "no feature columns", "no features")
    assert new_run().changes == []
    assert "datasets.tables" in Code().in_words([own_data.__name__])


@pytest.mark.parametrize(
    "file",
    [
        ".#mlp.py",
        "._mlp.py",
        "#mlp.py#",
        "mlp.py~",
        "mlp.py.orig",
        "mlp (copy).py",
        ".DS_Store",
        ".ipynb_checkpoints/mlp-checkpoint.py",
    ],
)
def test_an_editors_side_file_is_no_edit(edit, file):
    edit(f"networks/{file}", "", "not ( Python")
    assert Code().in_words() == ""


def test_a_file_that_is_saved_under_a_running_kernel_is_refused(new_run, edit):
    edit("networks/mlp.py", "max(1, math.sqrt", "max(2, math.sqrt")
    with pytest.raises(ReplicationError, match=r"networks\.mlp.*Restart the kernel"):
        nonlinearities.results(new_run())


def test_a_helper_outside_the_package_leaves_no_key(edit, tmp_path, monkeypatch):
    (tmp_path / "my_gain.py").write_text("GAIN = 2")
    monkeypatch.syspath_prepend(tmp_path)
    edit("networks/mlp.py", "import math\n", "import math\nimport my_gain, scipy\n")
    assert Code().unseen() == ["my_gain"]


def test_an_edited_optimiser_trains_the_networks_and_the_old_results_stay(new_run, edit, tmp_path):
    before = training.results(new_run(**SMALL, optimiser="Adam"))
    edit("training/optimisers.py", "rate, value=-1)", "rate, value=0)")
    script = f"""
from replication import course, studies
run = course.Run("smoke", store="store", jobs=1, optimiser="Adam", **{SMALL})
print(studies.training.results(run).iloc[0].to_json())
"""
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}, "text": True}
    printed = subprocess.check_output([sys.executable, "-c", script], **options)
    after = json.loads(printed.splitlines()[-1])
    assert after["nlc_after"] == pytest.approx(after["nlc"], rel=1e-4)
    assert before.nlc_after[0] != pytest.approx(before.nlc[0], rel=1e-4)
    assert "edited code: training.optimisers" in after["changed"]
    assert len(list(new_run().store.records())) == 2


PATCHES = {
    "constant": lambda patch: patch.setattr(mlp, "EPSILON", 10.0),
    "function": lambda patch: patch.setattr(mlp, "_normalise", lambda x, kind: 3 * x),
    "code": lambda patch: patch.setattr(mlp._normalise, "__code__", (lambda x, _: x**3).__code__),
    "method": lambda patch: patch.setattr(activations.Activation, "unscaled", lambda _, s: s.sin()),
    "table": lambda patch: patch.setattr(activations, "ACTIVATIONS", {"tanh": torch.relu}),
}


@pytest.mark.parametrize("kind", PATCHES)
def test_a_patch_takes_effect_reads_no_record_and_stores_none(new_run, monkeypatch, capsys, kind):
    run = new_run(activations="tanh", depth=5)
    released, stored = nonlinearities.results(run).nlc[0], list(run.store.records())
    with monkeypatch.context() as patch:
        PATCHES[kind](patch)
        patched = nonlinearities.results(new_run(activations="tanh", depth=5, jobs=2))
        assert patched.nlc[0] != released
        assert "edited code: networks." in patched.changed[0]
        assert "is computed here each time" in capsys.readouterr().out
    assert list(run.store.records()) == stored
    shutil.rmtree(run.store.folder)
    assert nonlinearities.results(run).nlc[0] == released


def test_a_patch_that_reads_a_cells_variable_is_computed_each_time(new_run, monkeypatch):
    run, gain = new_run(activations="tanh", depth=5), 1
    monkeypatch.setattr(mlp, "_normalise", lambda x, kind: gain * x)
    first, gain = nonlinearities.results(run).nlc[0], 5
    assert nonlinearities.results(run).nlc[0] > first


def test_a_changed_default_is_a_patch_and_an_equal_value_is_none(monkeypatch):
    monkeypatch.setattr(mlp, "EPSILON", float(str(mlp.EPSILON)))
    assert Code().unseen() == []
    monkeypatch.setattr(schedule.Schedule.__init__, "__defaults__", (1,))
    assert Code().unseen() == ["replication.training.schedule.Schedule"]
    monkeypatch.setitem(activations.NONLINEARITIES, "tanh", torch.relu)
    assert "replication.networks.activations.NONLINEARITIES" in Code().unseen()


def test_compiling_the_packages_code_is_no_patch():
    normalise = torch.compile(mlp._normalise, backend="eager")
    normalise(torch.randn(4, 3), "layer")
    assert any(name.startswith("__compiled") for name in vars(mlp))
    assert Code().unseen() == []


def test_a_patch_that_the_compiled_kernels_would_ignore_works_or_is_refused(new_run, monkeypatch):
    run = new_run(**SMALL, optimiser="Adam")
    monkeypatch.setattr(optimisers, "adam_step", lambda *_: None)
    with pytest.warns(UserWarning, match="optimisers was edited"):
        (row,) = training.results(run).itertuples()
    assert row.nlc_after == pytest.approx(row.nlc, rel=1e-4)
    monkeypatch.setattr(jit, "kernel", None)
    with pytest.raises(ReplicationError, match="compiled code would ignore"):
        training.results(run)
