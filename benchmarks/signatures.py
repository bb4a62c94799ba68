"""Whole signatures against bare forward passes. The weights are untrained, which costs the same."""

import resource
import sys
from collections.abc import Callable, Iterator
from typing import Any

import loky
import torch

from benchmarks.harness import Outcome, require_agreement, timed
from replication import nonlinearity_coefficient, nonlinearity_signature
from replication.networks.zoo import load_model

MODELS = {"ResNet-50": "torchvision:resnet50", "ViT-B/16": "timm:vit_base_patch16_224"}
IMAGES, BATCH, MEMORY_LIMIT = 256, 32, 3e9


def in_new_process(function: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    """The result, and the peak memory in bytes of a process that did nothing else."""
    with loky.ProcessPoolExecutor(1) as worker:
        return worker.submit(_with_peak, function, *arguments).result()


def _with_peak(function: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    result = function(*arguments)
    if sys.platform == "linux":  # where ru_maxrss would include the peak of the parent
        with open("/proc/self/status") as status:  # noqa: PTH123
            return result, 1024 * next(int(line.split()[1]) for line in status if "VmHWM" in line)
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def time_signature(name: str, count: int, with_baseline: bool = False) -> tuple[float, float]:
    model, images = load_model(name, pretrained=False).module, torch.randn(count, 3, 224, 224)
    outputs: list[torch.Tensor] = []
    model.register_forward_hook(lambda _, __, output: outputs.append(output))
    ours = timed(lambda: nonlinearity_signature(model, images, BATCH))[0]
    if not with_baseline:
        return ours, 0.0
    watched = torch.cat(outputs)[:count]  # a trial on two images follows them
    with torch.no_grad():
        bare, expected = timed(lambda: torch.cat([model(batch) for batch in images.split(BATCH)]))
    require_agreement(name, float((watched - expected).norm() / expected.norm()), 1e-5)
    return ours, bare


def whole_signatures() -> Iterator[Outcome]:
    for title, name in MODELS.items():
        (ours, bare), peak = in_new_process(time_signature, name, IMAGES, True)
        detail = f"{ours:.1f} s against {bare:.1f} s for the forward passes"
        yield Outcome(f"signature of {title}, time", bare / ours, 1 / 1.5, detail)
        detail = f"{peak / 1e9:.2f} GB of the {MEMORY_LIMIT / 1e9:g} allowed"
        yield Outcome(f"signature of {title}, memory", MEMORY_LIMIT / peak, 1, detail)


def _measure_nlc(name: str) -> None:
    model = load_model(name, pretrained=False).module
    nonlinearity_coefficient(model, torch.randn(50, 3, 224, 224))


def nlc_memory() -> Iterator[Outcome]:
    """At the default batch size. More images add only their own pixels, and minutes."""
    for title, name in MODELS.items():
        peak = in_new_process(_measure_nlc, name)[1]
        yield Outcome(
            f"NLC of {title}, memory", 4e9 / peak, 1, f"{peak / 1e9:.2f} GB of the 4 allowed"
        )
