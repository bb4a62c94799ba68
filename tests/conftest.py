import json

import pytest
import torch

from replication.cli import main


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
