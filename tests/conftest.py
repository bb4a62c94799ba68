import pytest
import torch


@pytest.fixture(autouse=True)
def _isolated(monkeypatch):
    """Seeded, and blind to the data folder of whoever runs the tests."""
    monkeypatch.delenv("REPLICATION_DATA", raising=False)
    torch.manual_seed(0)
