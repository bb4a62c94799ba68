"""A result belongs to the code that made it."""

import shutil

import pytest
import torch
from replication.digests import edits
from replication.digests.source import PACKAGE, Source

from replication.errors import ReplicationError
from replication.execution.tasks import Task
from replication.networks import mlp
from replication.studies import activation_maps, nonlinearities, training


def test_the_released_digests_are_those_of_this_code():
    assert not edits.edits(), "if these edits are the next release, see docs/results.md"


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of the package's files. `edit` changes one, and may then read them all again."""
    copy = shutil.copytree(
        PACKAGE, tmp_path / "replication", ignore=shutil.ignore_patterns("*.pyc")
    )
    monkeypatch.setattr(edits, "RUNNING", Source(copy))

    def edit(file, old, new, restart=True):
        text = (copy / file).read_text(encoding="utf-8")
        assert old in text
        (copy / file).write_text(text.replace(old, new), encoding="utf-8")
        if restart:
            monkeypatch.setattr(edits, "RUNNING", Source(copy))

    return edit


def keys(run):
    tasks = (training.tasks(run)[4], activation_maps.tasks(run)[0])
    return [task.key(run.describe(task)) for task in tasks]


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("networks/mlp.py", "max(1, math.sqrt", "max(2, math.sqrt", [True, False]),
        ("networks/activations.py", "s.tanh().abs()", "s.tanh() ** 2", [True, True]),
        ("training/schedule.py", "error < self.error", "error <= self.error", [True, False]),
        ("numerics.py", "digest()[:6]", "digest()[:5]", [True, True]),
        ("networks/mlp.py", "# Added to", "# It is added\n# to", [False, False]),
        ("networks/mlp.py", '"""Orthogonal weights', '"""Weights', [False, False]),
        ("plots/style.py", "#0072B2", "#000000", [False, False]),
        ("studies/nlc/layerwise.py", "1e7", "1e6", [False, False]),
    ],
)
def test_an_edit_changes_the_keys_that_it_reaches_until_it_is_undone(
    new_run, package, file, old, new, changed
):
    released = keys(run := new_run())
    package(file, old, new)
    assert [a != b for a, b in zip(keys(run), released, strict=True)] == changed
    package(file, new, old)
    assert keys(run) == released


def test_an_edited_sampler_makes_the_study_another_experiment(new_run, package):
    package("networks/sampler.py", '"ReLU": 2', '"ReLU": 9')
    assert "NONLINEARITY_ODDS" in new_run().changes_to(training.__name__)
    assert new_run().changes_to(activation_maps.__name__) == ""


def test_a_file_that_is_saved_under_a_running_kernel_is_refused(new_run, package):
    package("networks/mlp.py", "max(1, math.sqrt", "max(2, math.sqrt", restart=False)
    with pytest.raises(ReplicationError, match=r"mlp\._linear.*Restart the kernel"):
        nonlinearities.results(new_run())


def test_a_constant_that_is_assigned_in_a_cell_gets_results_of_its_own(
    new_run, monkeypatch, capsys
):
    def nlc():
        return nonlinearities.results(new_run(activations="tanh", depth=5, jobs=jobs)).nlc[0]

    jobs = 1
    released = nlc()
    with monkeypatch.context() as patch:
        patch.setattr(mlp, "EPSILON", 10.0)
        jobs = 2
        assert nlc() != released
        assert "edited code: networks.mlp.EPSILON" in capsys.readouterr().out
    assert nlc() == released


CELL = """
import torch
from replication.networks.activations import ACTIVATIONS

heights = {"bump": torch.tensor(0.5)}

def wave(s):
    return torch.sin(2 * s)  # a comment

class Mine(torch.nn.Module):
    def __init__(self, slope=1.0):
        super().__init__()
        self.slope = torch.nn.Parameter(torch.tensor(slope))

    def forward(self, s):
        return self.slope * ACTIVATIONS["ReLU"](s) + heights["bump"] * wave(s)

mine = Mine(slope=0.25)
"""


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("0.5", "0.6", True),
        ("2 * s", "3 * s", True),
        ("torch.sin", "torch.cos", True),
        ("0.25", "0.3", True),
        ("+ heights", "- heights", True),
        ("a comment", "another\n\n", False),
        ("def wave(s):", 'def wave(s):\n    """A docstring."""', False),
    ],
)
def test_a_cell_counts_with_all_that_it_uses(new_run, old, new, changed):
    def key(cell):
        exec(cell, namespace := {"__name__": "__main__"})
        run = new_run(activations=namespace["mine"])
        task = activation_maps.tasks(run)[0]
        return task.key({})

    assert (key(CELL.replace(old, new)) != key(CELL)) == changed


def test_an_own_task_is_stored_under_its_code_and_what_it_closes_over(new_run):
    def result(factor):
        task = Task("own", 1, lambda device: {"value": float(torch.tensor(3) * factor)}, {})
        return new_run().compute([task]).value[0]

    assert [result(1), result(2), result(1)] == [3, 6, 3]
    assert len(list(new_run().store.folder.glob("own/*"))) == 2
