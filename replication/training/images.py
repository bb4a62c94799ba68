"""Training an image classifier, by one ordinary recipe for every family."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from replication.datasets.dataset import Split
from replication.datasets.small_images import standardised
from replication.errors import ReplicationError
from replication.memory import keep_freed_memory
from replication.numerics import batches, generator


@dataclass(frozen=True)
class Recipe:
    """AdamW under a one-cycle schedule that peaks at `step_size`, with random mirroring."""

    epochs: int
    step_size: float = 3e-3
    weight_decay: float = 0.05
    batch_size: int = 64


def train_classifier(model: nn.Module, examples: Split, recipe: Recipe, seed: int) -> None:
    """Train `model` in place, on the device that it is on, and leave it in eval mode."""
    keep_freed_memory()
    device, rng = next(model.parameters()).device, generator(seed, "batches")
    pixels, labels = examples.inputs.to(device), examples.labels.to(device)
    model.train().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=recipe.weight_decay, fused=True)
    steps = recipe.epochs * math.ceil(len(examples) / recipe.batch_size)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, recipe.step_size, steps)

    for epoch in range(1, recipe.epochs + 1):
        order = torch.from_numpy(rng.permutation(len(examples))).to(device)
        mirrored = torch.from_numpy(rng.random((len(examples), 1, 1, 1)) < 0.5).to(device)
        for rows in batches(order, recipe.batch_size):
            batch = torch.where(mirrored[rows], pixels[rows].flip(-1), pixels[rows])
            loss = F.cross_entropy(model(_inputs(batch)), labels[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        if not loss.isfinite():
            raise ReplicationError(f"training diverged in epoch {epoch}; lower the step size")
    model.eval().zero_grad()


@torch.no_grad()
def accuracy(model: nn.Module, examples: Split) -> float:
    """The share of `examples` whose largest output is their label."""
    device = next(model.parameters()).device
    outputs = [model(_inputs(batch.to(device))) for batch in batches(examples.inputs, 128)]
    return float((torch.cat(outputs).argmax(1).cpu() == examples.labels).double().mean())


def calibrate_batchnorm(model: nn.Module, inputs: Tensor) -> None:
    """Give an untrained model the running statistics of `inputs`. With its initial ones, eval
    mode would switch batchnorm off, and that is not the network that training starts from."""
    torch.optim.swa_utils.update_bn(batches(inputs, 64), model, next(model.parameters()).device)


def _inputs(pixels: Tensor) -> Tensor:
    return standardised(pixels).contiguous(memory_format=torch.channels_last)
