"""Choosing a device, and giving each task one CPU thread."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import loky
import psutil
import torch
from threadpoolctl import ThreadpoolController

from replication.errors import BadInput, say_once

MEMORY_PER_JOB = 2 * 2**30  # and as much again for the run itself and its notebooks


def available_devices() -> list[str]:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    mps = ["mps"] if torch.backends.mps.is_available() else []
    return ["auto", "cpu", *(["cuda", *gpus] if torch.cuda.is_available() else []), *mps]


def resolve_device(name: str) -> torch.device:
    """`auto` is CUDA if there is a GPU, and otherwise the CPU."""
    if name.startswith(("auto", "cuda")) and (fault := cuda_fault()):
        if name != "auto":
            raise BadInput(fault)
        say_once(f"Using the CPU, because {fault}")
        name = "cpu"
    if name not in (valid := available_devices()):
        raise BadInput(f"unknown or absent device {name!r}; choose from: {', '.join(valid)}")
    if name == "auto":
        name = "cuda" if "cuda" in valid else "cpu"
    return torch.device(name)


def cuda_fault() -> str:
    """Why this PyTorch cannot use the machine's NVIDIA card, with the way out; or nothing."""
    if not torch.version.cuda or not torch.cuda.device_count():  # it counts without CUDA's runtime
        return ""
    way_out = (
        "install a PyTorch for an older CUDA from pytorch.org in an environment of your own, "
        "and activate it; or set the device to cpu"
    )
    build = f"this PyTorch is built for CUDA {torch.version.cuda}"
    if not torch.cuda.is_available():
        return (
            f"{build}, and the NVIDIA driver is too old for that. Update the driver; or {way_out}"
        )
    oldest = min(int(re.sub(r"\D", "", each)) for each in torch.cuda.get_arch_list())
    cards = [torch.cuda.get_device_capability(n) for n in range(torch.cuda.device_count())]
    if (best := max(10 * major + minor for major, minor in cards)) < oldest:
        return f"{build} and cards from sm_{oldest}, and this one is sm_{best}. So {way_out}"
    return ""


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def gpus_for(device: torch.device) -> list[str]:
    """The GPUs that `device` stands for, as `CUDA_VISIBLE_DEVICES` names them."""
    if device.type != "cuda":
        return []
    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
    return visible[:count] if device.index is None else [visible[device.index]]


def default_jobs(device: torch.device) -> int:
    """One for each GPU, or else one for each core that memory allows.

    Processes can share a GPU, but they take turns on it, and some clusters admit only one.
    """
    if device.type != "cpu":
        return max(1, len(gpus_for(device)))
    cores = loky.cpu_count(only_physical_cores=True)  # which knows a container's quota
    return max(1, min(cores, psutil.virtual_memory().total // MEMORY_PER_JOB - 1))


@contextmanager
def one_thread() -> Iterator[None]:
    """Jobs then never oversubscribe the cores, and no sum's rounding depends on their number."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _thread_pools().limit(limits=1):
            yield
    finally:
        torch.set_num_threads(before)


@cache
def _thread_pools() -> ThreadpoolController:
    """Found once: the search walks every loaded library, which is slow and unsafe in threads."""
    return ThreadpoolController()
