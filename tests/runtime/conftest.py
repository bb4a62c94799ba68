import pytest

from replication.studies.run import Run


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
