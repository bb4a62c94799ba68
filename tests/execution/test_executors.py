"""Worker processes, threads' shared weights, and the choice of a device."""

import os
from types import SimpleNamespace

import pytest
import torch

from replication.errors import BadInput
from replication.execution import devices
from replication.execution.pools import Parcel, local_pool
from replication.networks import weights


class Counted:
    """Counts how often it is pickled."""

    sent = 0

    def __reduce__(self):
        Counted.sent += 1
        return int, ()


def test_a_worker_is_sent_a_source_once_and_serves_the_next_study():
    def process_ids():
        with local_pool("cpu", 2) as pool:
            sources = {"data": Parcel("a source", Counted())}
            futures = [pool.submit(lambda data: os.getpid(), sources) for _ in range(10)]
            return {future.result() for future in futures}

    assert process_ids() == process_ids()
    assert Counted.sent == 2


def test_copies_for_threads_share_their_weights_but_not_their_hooks():
    model, device = torch.nn.Linear(2, 2), torch.device("meta")
    first, second = (weights.shared_copy(model, device) for _ in range(2))
    first.register_forward_hook(print)
    assert first.weight is second.weight
    assert (first.weight.device, model.weight.device.type) == (device, "cpu")
    assert not second._forward_hooks


def test_each_gpu_gets_jobs_for_its_memory_within_those_that_are_visible(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3")
    assert devices.gpus_for(torch.device("cuda")) == ["5", "3"]
    assert devices.gpus_for(torch.device("cuda:1")) == ["3"]
    monkeypatch.setattr(devices.loky, "cpu_count", lambda **_: 1)
    for gigabytes, jobs in ((2, 1), (12, 3), (80, 8)):
        card = SimpleNamespace(total_memory=gigabytes * 2**30)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _, card=card: card)
        assert devices.default_jobs(torch.device("cuda:1")) == jobs
        assert devices.default_jobs(torch.device("cuda")) == 2


@pytest.mark.parametrize(
    ("driver_works", "card", "fault"),
    [(False, (8, 0), "driver is too old"), (True, (6, 1), "sm_75.*sm_61"), (True, (7, 5), None)],
)
def test_an_old_driver_or_card_is_named_with_the_way_out(monkeypatch, driver_works, card, fault):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: driver_works)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: card)
    assert devices.resolve_device("auto").type == ("cpu" if fault else "cuda")
    if fault:
        with pytest.raises(BadInput, match=f"{fault}.*older CUDA"):
            devices.resolve_device("cuda")
