"""A search is planned at what the recorded ones cost."""

import numpy as np
import pytest

from replication.config import paths
from replication.datasets.locations import Locations
from replication.publishing.costs import search_flops
from replication.studies import scale, training
from replication.studies.run import Run


def test_a_large_search_is_planned_at_the_mean_cost_of_the_recorded_ones(tmp_path):
    run = Run("paper", store=tmp_path, device="cpu")
    run.sources.locations = Locations()
    spent = [run.find(each)["cost"]["flops"] for each in scale.full_size_tasks(run)]
    planned = search_flops(training.task(run, "waveform", 249))
    assert planned == pytest.approx(np.mean(spent), rel=0.05)


@pytest.mark.parametrize("recorded", [True, False])
def test_a_resized_search_is_planned_at_its_own_size(recorded, tmp_path, monkeypatch):
    if not recorded:
        monkeypatch.setattr(paths, "RECORDED", tmp_path)
    large = training.task(Run("paper", store=tmp_path, device="cpu"), "waveform", 0)
    small = training.varied(large, "resized", parameters=5000)
    assert search_flops(small) == pytest.approx(search_flops(large) / 200, rel=0.2)
