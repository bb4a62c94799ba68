"""What people do with a model of their own, against the work that they would do anyway."""

import copy
import math
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.harness import Outcome, require_agreement, timed
from replication import Monitor, dilute, nonlinearity_coefficient
from replication.networks import nas_bench_201
from replication.probing.nlc import choose_probe, measure_nonlinearity, weighted_nlc
from replication.probing.passes import MEMORY, planned
from replication.probing.preparation import prepared

REPEATS = 3


def costs() -> Iterator[Outcome]:
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    convnet, images = nas_bench_201.network("321323"), torch.randn(32, 3, 32, 32)
    yield nlc_cost("a convnet of 15 cells", convnet, images)
    plain = {"use_cache": False, "bos_token_id": None, "eos_token_id": None}
    words = GPT2Config(vocab_size=50_000, n_embd=128, n_layer=2, n_head=4, **plain)
    gpt, tokens = GPT2LMHeadModel(words).eval(), torch.randint(50_000, (64, 128))
    yield nlc_cost("a two-layer GPT-2", gpt, tokens, repeats=1)
    yield monitor_cost()
    yield dilute_cost()


def nlc_cost(title: str, model: nn.Module, inputs: Tensor, repeats: int = REPEATS) -> Outcome:
    case = f"NLC of {title}"
    plain = timed(partial(_forward_and_back, copy.deepcopy(model), inputs), REPEATS)[0]
    ours, found = timed(partial(nonlinearity_coefficient, model, inputs), repeats)
    exact = measure_nonlinearity(model, inputs, covariance_weighted=True)
    require_agreement(case, abs(found.nlc - exact.nlc), exact.nlc_error / 3)
    parts = ", ".join(f"{name} {seconds:.2f}" for name, seconds in _parts(model, inputs).items())
    return Outcome(case, plain / ours, 1 / 4, f"{ours:.2f} s against {plain:.2f} s; {parts}")


def _forward_and_back(model: nn.Module, inputs: Tensor) -> None:
    """To the inputs alone, which for tokens are their embeddings."""
    if inputs.is_floating_point():
        output = model(signal := inputs.clone().requires_grad_())
    else:
        signal = model.get_input_embeddings()(inputs).detach().requires_grad_()
        output = model(inputs_embeds=signal).logits
    torch.autograd.grad(output, signal, output.detach())


def _parts(model: nn.Module, inputs: Tensor) -> dict[str, float]:
    """The seconds of a measurement's three largest parts, each timed alone."""

    def check() -> None:
        with prepared(model, inputs) as ready:
            planned(ready, 250, MEMORY, float32=True)

    with prepared(model, inputs) as ready:
        passes = planned(ready, 250, MEMORY, float32=True)
        probe = choose_probe(passes, None)
        backward = timed(lambda: [passes.backward(rows, probe)[2] for rows in passes.rows])[0]
        along = timed(partial(weighted_nlc, passes.afresh()))[0]
    return {"checks": timed(check)[0], "backward passes": backward, "forward mode": along}


def monitor_cost(steps: int = 500) -> Outcome:
    """A small convnet, measured on 500 images every 100 steps, as is the default."""
    images, labels = torch.randn(2048, 3, 32, 32), torch.randint(10, (2048,))
    blocks = [
        layer
        for fan_in, fan_out in ((3, 16), (16, 32), (32, 64))
        for layer in (nn.Conv2d(fan_in, fan_out, 3, 2, 1), nn.BatchNorm2d(fan_out), nn.ReLU())
    ]
    untrained = nn.Sequential(*blocks, nn.Flatten(), nn.Linear(64 * 4 * 4, 10))

    def loop(watched: bool) -> Tensor:
        model = copy.deepcopy(untrained)
        optimiser = torch.optim.SGD(model.parameters(), 0.01)
        with Monitor(model, images[:500]) if watched else nullcontext() as monitor:
            for step in range(steps):
                rows = slice(step % 32 * 64, step % 32 * 64 + 64)
                optimiser.zero_grad()
                F.cross_entropy(model(images[rows]), labels[rows]).backward()
                optimiser.step()
                if monitor:
                    monitor.step()
        return model[0].weight.detach()

    (plain, expected), (ours, found) = (timed(partial(loop, each), 2) for each in (False, True))
    require_agreement(case := "training with Monitor", float((found - expected).abs().max()), 0)
    return Outcome(case, plain / ours, 1 / 1.25, f"{ours:.1f} s against {plain:.1f} s")


def dilute_cost() -> Outcome:
    blocks = [
        each for _ in range(20) for each in (nn.Linear(256, 256), nn.BatchNorm1d(256), nn.ReLU())
    ]
    model, x = nn.Sequential(*blocks, nn.Linear(256, 10)), torch.randn(2000, 256)
    one = timed(partial(nonlinearity_coefficient, model, x), REPEATS)[0]
    ours, diluted = timed(partial(dilute, model, x, 2.0), REPEATS)
    require_agreement("dilute", abs(math.log(nonlinearity_coefficient(diluted, x).nlc / 2)), 0.02)
    return Outcome(
        "dilute, against one NLC", one / ours, 1 / 5, f"{ours:.2f} s against {one:.2f} s"
    )
