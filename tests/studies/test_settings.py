import pandas as pd
import pytest
import torch

from replication.cli.replicate import parse_settings
from replication.config import paths
from replication.config.settings import Size
from replication.errors import BadInput
from replication.metrics.approximability import nlc_tau
from replication.networks.activations import ACTIVATIONS, Activation
from replication.publishing.exhibits import footer
from replication.studies import activation_maps, nonlinearities, relu_depth, signatures, training
from replication.studies.registry import all_settings, stored_studies
from tests.execution.jobs import squares
from tests.families import deep_or_shallow

EXAMPLES = {
    "datasets": "waveform",
    "architectures": 3,
    "parameter_count": 5000,
    "max_depth": 9,
    "training_examples": 200,
    "activations": "GELU",
    "optimiser": "adam",
    "family": deep_or_shallow,
    "repeats": 3,
    "dilution": 0.5,
    "depths": "2,4",
    "depth": 5,
    "width": 20,
    "initialisations": 3,
    "inputs": 50,
    "powers": [2, 5],
    "samples": 30,
    "dimensions": 5,
    "means": 4,
    "sigmas": "1,3",
    "models": "timm:test_vit",
    "photographs": 8,
    "pooling": "the slides",
    "epochs": 2,
}


def test_every_setting_is_named_in_the_footer(new_run):
    assert EXAMPLES.keys() == all_settings().keys()
    for name, value in EXAMPLES.items():
        run = new_run(**{name: value})
        assert f"CHANGED: {name}=" in footer(run, pd.DataFrame(), "")
    assert new_run(architectures=None, datasets="cifar10, MNIST,waveform", depth="49").changes == []


@pytest.mark.parametrize("study", stored_studies())
def test_each_setting_that_changes_a_studys_tasks_is_a_change_to_that_study(new_run, study):
    """Or else a claim about a changed experiment would pass as a verdict on the document."""
    module = stored_studies()[study]
    usual = [task.name for task in module.tasks(new_run())]
    for name, value in EXAMPLES.items():
        run = new_run(**{name: value})
        if [task.name for task in module.tasks(run)] != usual:
            assert name in run.changes_to(module.__name__)


def test_only_a_changed_experiment_says_so(new_run):
    run = new_run(seed=1, activations="tanh", depth=3)
    assert set(nonlinearities.results(run).changed) == {"activations=tanh; depth=3"}
    assert set(relu_depth.results(run).changed) == {""}


def test_more_architectures_are_the_same_stream_continued(new_run):
    def names(count):
        run = new_run(datasets="waveform", architectures=count, max_depth=9)
        tasks = training.tasks(run, "sampled")
        assert {task.labels["depth"] for task in tasks} == {3, 5, 7, 9}
        return [task.name for task in tasks]

    assert names(60)[:40] == names(40)
    assert len(set(names(60))) == 60


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"architecture": 3}, "choose from: .*architectures"),
        ({"datasets": "imagenet"}, "mnist, waveform, cifar10"),
        ({"datasets": []}, "is empty"),
        ({"architectures": 0}, "from 1 to 10,000"),
        ({"architectures": 2.5}, "whole number"),
        ({"architectures": True}, "whole number"),
        ({"dilution": "nan"}, "a number from"),
        ({"parameter_count": 500}, "or more, for a network of depth 49"),
        ({"training_examples": 4000}, "waveform has 3,000"),
        ({"activations": "GLU"}, "choose from: .*GELU"),
        ({"activations": "no_such_module:f"}, "cannot import"),
        ({"activations": [lambda s: s.sin(), lambda s: s.cos()]}, "two activations are called"),
        ({"activations": lambda s: s.softmax(-1)}, "not element-wise"),
        ({"activations": lambda s: s - s.mean()}, "not element-wise"),
        ({"activations": torch.nn.GLU()}, "not element-wise"),
        ({"activations": torch.ones_like}, "is constant"),
        ({"activations": torch.nn.Dropout()}, "is random"),
        ({"activations": torch.log}, "not finite"),
        ({"activations": lambda s: s.where(s < 0, s.sqrt())}, "gradient that is not finite"),
        ({"activations": lambda s: s.where(s < 15, s.log1p() * torch.nan)}, "not finite"),
        ({"models": "resnet"}, "lists published"),
        ({"models": "torchvision:resnet19"}, "resnet18"),
        ({"fresh": "perhaps"}, "true or false"),
    ],
)
def test_an_impossible_setting_is_refused_at_once(new_run, settings, message):
    with pytest.raises(BadInput, match=message):
        new_run(**settings)


@pytest.mark.parametrize("text", ["false", "False", "off", "0", "no", False, None])
def test_false_means_false(new_run, text):
    run = new_run("standard", fresh=text, tf32=text)
    assert run.recorded
    assert not run.tf32


def test_settings_on_a_command_line_may_hold_spaces():
    texts = ["activations=even tanh, m:f  max-depth=9", "pooling=the slides"]
    expected = {"activations": "even tanh, m:f", "max_depth": "9", "pooling": "the slides"}
    assert parse_settings(texts) == expected
    with pytest.raises(BadInput, match="name=value"):
        parse_settings(["architectures 40"])


def test_an_own_activation_gives_the_numbers_of_the_built_in_one(new_run):
    own = {"function": lambda s: s * s.sigmoid(), "module": torch.nn.SiLU(inplace=True)}
    run = new_run(activations=own | {"": "silu", "by name": "torch.nn.functional:silu"})
    scores = activation_maps.results(run).query("mean > -8").groupby("activation").affinity
    assert list(scores.groups) == ["SiLU", "by name", "function", "module"]
    for _, each in scores:
        assert each.to_numpy() == pytest.approx(scores.get_group("SiLU").to_numpy(), abs=1e-6)
    for tau in run.settings["activations"]:
        assert nlc_tau(Activation(tau, debiased=True)) == pytest.approx(
            nlc_tau(ACTIVATIONS["SiLU"])
        )


def test_a_readers_own_model_is_measured_under_its_code(new_run, tmp_path, monkeypatch):
    def activations(kind):
        layers = f"nn.Conv2d(3, 8, 16, 16), nn.{kind}()"
        code = f"from torch import nn\ndef build(): return nn.Sequential({layers})"
        (tmp_path / "settings_models.py").write_text(code)
        return set(
            signatures.results(new_run(models="settings_models:build")).activation.str.lower()
        )

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert [activations("ReLU"), activations("Sigmoid")] == [{"relu"}, {"sigmoid"}]


def test_only_an_unchanged_standard_run_writes_to_the_gallery(new_run, capsys, tmp_path, marks):
    assert new_run("standard", depth=49).out == paths.GALLERY
    for change in ({"seed": 1}, {"architectures": 5}, {"fresh": True}, {"tf32": True}):
        assert new_run("standard", **change).out == paths.TRIALS
        assert str(paths.TRIALS) in capsys.readouterr().out
    assert new_run("standard", seed=1, out=tmp_path).out == tmp_path

    unrecorded = new_run("standard")
    unrecorded.compute(squares(marks))
    assert unrecorded.out == paths.TRIALS


def test_a_profile_that_a_size_does_not_name_has_the_next_larger_ones_value():
    assert Size(9, quick=3).at == {"paper": 9, "standard": 9, "quick": 3, "smoke": 3}
    with pytest.raises(BadInput, match="unknown profile 'quik'"):
        Size(9, quik=3)


def test_adams_runs_are_paired_with_sgds_whichever_optimiser_is_set(new_run):
    run = new_run(datasets="waveform", architectures=2, max_depth=5, parameter_count=1000)
    sgd, pairs = training.results(run), training.paired(run.with_settings(optimiser="Adam"), "Adam")
    assert pairs.original_error.tolist() == sgd.test_error.tolist() != pairs.test_error.tolist()
