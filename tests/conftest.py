import json
import os

import pytest
import torch

from replication.cli import main
from replication.config.settings import Size
from replication.studies.run import Run

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # which Triton reads as it is imported


def pytest_collection_modifyitems(items):
    """The notebooks take as long as most of the rest, so one worker starts on them at once."""
    items.sort(key=lambda item: item.path.name != "test_notebooks.py")


@pytest.fixture(autouse=True)
def _isolated(monkeypatch):
    """Seeded, and blind to the data folder of whoever runs the tests."""
    monkeypatch.delenv("REPLICATION_DATA", raising=False)
    torch.manual_seed(0)


@pytest.fixture
def command(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(list(arguments))
        assert stopped.value.code in (0, None)
        printed = capsys.readouterr().out
        return json.loads(printed, parse_constant=pytest.fail) if "--json" in arguments else printed

    return run


@pytest.fixture
def marks(tmp_path):
    (tmp_path / "marks").mkdir()
    return tmp_path / "marks"


@pytest.fixture
def new_run(tmp_path):
    """Each call is a new invocation on the same store."""

    def make(profile="smoke", **options):
        return Run(profile, **{"store": tmp_path / "store", "device": "cpu", "jobs": 1} | options)

    return make


@pytest.fixture
def resize(monkeypatch):
    """Gives some sizes other values. To assign them in their study would count as a patch."""
    values, usual = {}, Size.__call__
    monkeypatch.setattr(Size, "__call__", lambda size, run: values.get(size) or usual(size, run))
    return values.update
