"""Whole signatures against bare forward passes. The weights are untrained, which costs the same."""

import math
import resource
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import loky
import torch
from torch import Tensor, nn

from benchmarks.baselines import dense_affinity
from benchmarks.harness import Outcome, require_agreement, timed
from replication import affinity_score, nonlinearity_coefficient, nonlinearity_signature
from replication.networks.zoo import load_model
from replication.probing.passes import passes_through
from replication.probing.preparation import prepared
from replication.training.images import calibrate_batchnorm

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


def _as_if_trained(name: str) -> nn.Module:
    """With running statistics, since batchnorm without them uses those of each batch."""
    model = load_model(name, pretrained=False).module
    calibrate_batchnorm(model, torch.randn(4, 3, 224, 224))
    return model


def time_signature(name: str, count: int, with_baseline: bool = False) -> tuple[float, float]:
    model, images = _as_if_trained(name), torch.randn(count, 3, 224, 224)
    ours, signature = timed(lambda: nonlinearity_signature(model, images, BATCH))
    require_agreement(f"{name}, scores that are missing", signature.affinity.isna().sum(), 0)
    if not with_baseline:
        return ours, 0.0

    activations = [each for each in model.modules() if isinstance(each, nn.ReLU | nn.GELU)]
    first, last = _watch(activations[0]), _watch(activations[-1])
    with torch.no_grad():
        bare = timed(lambda: [model(batch) for batch in images.split(BATCH)])[0]
    calls = len(last) * BATCH // count  # a residual block calls its one ReLU three times
    for row, pooled in ((0, first), (-1, last[calls - 1 :: calls])):
        expected = _score(torch.cat(pooled), activations[row])
        require_agreement(name, abs(signature.affinity.iloc[row] - expected), 1e-6)
    return ours, bare


def _watch(activation: nn.Module) -> list[Tensor]:
    """A list that gains the input of each call, averaged over pixels or tokens."""
    pooled: list[Tensor] = []

    def keep(_: nn.Module, inputs: tuple[Tensor]) -> None:
        pooled.append(inputs[0].mean((2, 3) if inputs[0].ndim == 4 else 1))

    activation.register_forward_pre_hook(keep)
    return pooled


def _score(x: Tensor, activation: nn.Module) -> float:
    """The dense baseline takes minutes when d ≫ n. There the affinity case checks our score."""
    x, y = x.double(), activation.forward(x.double())
    return (dense_affinity if x.shape[1] <= len(x) else affinity_score)(x.numpy(), y.numpy())


def whole_signatures() -> Iterator[Outcome]:
    for title, name in MODELS.items():
        (ours, bare), peak = in_new_process(time_signature, name, IMAGES, True)
        detail = f"{ours:.1f} s against {bare:.1f} s for the forward passes"
        yield Outcome(f"signature of {title}, time", bare / ours, 1 / 1.5, detail)
        detail = f"{peak / 1e9:.2f} GB of the {MEMORY_LIMIT / 1e9:g} allowed"
        yield Outcome(f"signature of {title}, memory", MEMORY_LIMIT / peak, 1, detail)


def _measure_nlc(name: str) -> float:
    return nonlinearity_coefficient(_as_if_trained(name), torch.randn(50, 3, 224, 224)).nlc


def cost_of_the_checks(count: int = 250) -> Iterator[Outcome]:
    """A whole measurement of ResNet-50, against all that it does before its first batch."""
    model, images = _as_if_trained(MODELS["ResNet-50"]), torch.randn(count, 3, 224, 224)

    def check(checks: AbstractContextManager[Any]) -> None:
        with checks:
            pass

    cases = (
        ("signature", nonlinearity_signature, prepared(model, images)),
        ("NLC", nonlinearity_coefficient, passes_through(model, images, count)),
    )
    for title, measure, checks in cases:
        whole, alone = timed(partial(measure, model, images))[0], timed(partial(check, checks))[0]
        detail = f"{alone:.1f} s of {whole:.1f} s"
        yield Outcome(f"{title} of ResNet-50, against its checks", whole / alone, 10, detail)


def nlc_memory() -> Iterator[Outcome]:
    """The memory at the default batch size, and then the cost of the checks."""
    for title, name in MODELS.items():
        nlc, peak = in_new_process(_measure_nlc, name)
        if not 0 < nlc < math.inf:
            raise SystemExit(f"the NLC of {title} is {nlc}")
        yield Outcome(
            f"NLC of {title}, memory", 4e9 / peak, 1, f"{peak / 1e9:.2f} GB of the 4 allowed"
        )
    yield from cost_of_the_checks()
