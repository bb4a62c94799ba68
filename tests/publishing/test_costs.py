"""A search is planned at what the recorded ones cost."""

import pytest

from replication.config import paths
from replication.publishing.costs import search_flops
from replication.store.records import Store
from replication.studies import training
from replication.studies.nlc import searching
from replication.studies.run import Run
from replication.training.schedule import Schedule


def test_a_search_is_planned_at_the_mean_epochs_of_the_recorded_ones_of_its_size(
    tmp_path, monkeypatch
):
    search = training.task(Run("paper", store=tmp_path, device="cpu"), "waveform", 0)
    template = next(Store(paths.RECORDED).records("training"))
    monkeypatch.setattr(paths, "RECORDED", tmp_path)
    for key, (size, epochs) in enumerate([(10**6, n) for n in range(10, 60, 10)] + [(5000, 900)]):
        template["identity"]["settings"] |= {"parameters": size, "schedule": vars(Schedule())}
        template["provenance"]["sources"]["data"] = "waveform-noise"
        template["result"]["run_epochs"] = [epochs, 1]
        Store(tmp_path).save(template | {"key": str(key)})
    assert search_flops(search) == pytest.approx(31 * 2e6 * (3 * 3000 + 1000))


@pytest.mark.parametrize("recorded", [True, False])
def test_a_resized_search_is_planned_at_its_own_size(recorded, tmp_path, monkeypatch):
    if not recorded:
        monkeypatch.setattr(paths, "RECORDED", tmp_path)
    large = training.task(Run("paper", store=tmp_path, device="cpu"), "waveform", 0)
    small = searching.varied(large, "resized", parameters=5000)
    assert search_flops(small) == pytest.approx(search_flops(large) / 200, rel=0.2)
