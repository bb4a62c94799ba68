"""One network and its data, ready to be trained."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from replication.datasets.dataset import Split
from replication.errors import require_one_of
from replication.networks.mlp import MLP
from replication.numerics import batches, generator, quadratic_mean
from replication.training.optimisers import OPTIMISERS
from replication.training.schedule import Schedule


@dataclass(frozen=True)
class Problem:
    """What all the runs of one search share. The data has the network's dtype and device."""

    network: MLP
    train: Split
    validation: Split
    output_scale: float
    schedule: Schedule
    optimiser: str
    seed: int

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Cross-entropy of f_L / c, where c = Q f_L was measured before training."""
        return F.cross_entropy(outputs / self.output_scale, labels)

    def epoch_order(self, epoch: int) -> Tensor:
        """The order of the training examples in an epoch, the same for every run."""
        order = generator(self.seed, "epoch", epoch).permutation(len(self.train))
        return torch.from_numpy(order).to(self.train.inputs.device, non_blocking=True)

    def epoch_batches(self, epoch: int) -> tuple[Tensor, ...]:
        return batches(self.epoch_order(epoch), self.schedule.batch_size)


def pose(
    network: MLP,
    train: Split,
    validation: Split,
    schedule: Schedule,
    optimiser: str = "SGD",
    dtype: torch.dtype = torch.float32,
    device: torch.device | str = "cpu",
    seed: int = 0,
) -> Problem:
    """The problem of training a copy of `network` in `dtype` on `device`."""
    require_one_of("optimiser", optimiser, OPTIMISERS)
    network = copy.deepcopy(network).to(dtype).to(device)
    train, validation = train.to(device, dtype), validation.to(device, dtype)
    outputs = predict(network, train.inputs, network.widest_batch(schedule.batch_size))
    scale = float(quadratic_mean(outputs.cpu().double()))
    return Problem(network, train, validation, scale, schedule, optimiser, seed)


@torch.no_grad()
def predict(network: MLP, inputs: Tensor, batch_size: int) -> Tensor:
    return torch.cat([network(batch) for batch in batches(inputs, batch_size)])


def classification_error(network: MLP, split: Split, batch_size: int) -> float:
    """The fraction misclassified. An output that is not finite counts as a mistake."""
    split = split.to(network.projection.device, network.projection.dtype)
    outputs = predict(network, split.inputs, network.widest_batch(batch_size))
    wrong = (outputs.argmax(1) != split.labels) | ~outputs.isfinite().all(1)
    return int(wrong.sum()) / len(split)
