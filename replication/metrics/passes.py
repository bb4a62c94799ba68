"""Sending inputs through a float64 model, and gradients back, within a bound on memory."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.attention import SDPBackend, sdpa_kernel

from replication.errors import BadInput
from replication.metrics.inputs import Samples, as_samples, check_batch_size
from replication.metrics.models import float64_twin, own_randomness, prediction
from replication.numerics import batches, gaussian_like, generator

MEMORY = 1e9  # bytes of activations that one backward pass may keep, by default
TRIAL_SIZE = 4


@dataclass(frozen=True)
class Passes:
    """A model and its inputs, in batches of `rows`. Each batch always meets the same dropout."""

    model: nn.Module
    inputs: Tensor
    device: torch.device
    rows: tuple[Tensor, ...]
    couples_samples: bool

    def batch(self, rows: Tensor) -> Tensor:
        return self.inputs[rows].to(self.device).double()

    @torch.no_grad()
    def outputs(self) -> Tensor:
        """f_L (n, d_L)."""
        return torch.cat([self.forward(self.batch(rows), rows) for rows in self.rows])

    def forward(self, batch: Tensor, rows: Tensor) -> Tensor:
        with own_randomness(self.device, seed=int(rows[0])):
            return prediction(self.model, batch)

    def backward(self, rows: Tensor, probe: Tensor | np.random.Generator) -> tuple[Tensor, ...]:
        """f_L, ‖g_L‖² and ‖g₀‖² for each of `rows`. g_L is from `probe` (n, d_L), or is drawn."""
        batch = self.batch(rows).requires_grad_()
        output = self.forward(batch, rows)
        seed = probe[rows] if isinstance(probe, Tensor) else gaussian_like(output, probe)
        return output.detach(), row_squares(seed), row_squares(_gradient(output, batch, seed))

    def derivative_along(self, rows: Tensor, directions: Tensor) -> Tensor:
        """J·u for each of `rows`, in forward mode, which the fused attention kernels lack."""
        fast_path = torch.backends.mha.get_fastpath_enabled()
        torch.backends.mha.set_fastpath_enabled(False)
        try:
            with forward_ad.dual_level(), sdpa_kernel(SDPBackend.MATH), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "`torch.jit.script`")  # forward mode's own set-up
                output = self.forward(forward_ad.make_dual(self.batch(rows), directions), rows)
                tangent = forward_ad.unpack_dual(output).tangent
        finally:
            torch.backends.mha.set_fastpath_enabled(fast_path)
        return torch.zeros_like(output) if tangent is None else tangent


@contextmanager
def passes_through(
    model: nn.Module, inputs: Samples, batch_size: int, memory: float = MEMORY
) -> Iterator[Passes]:
    """Passes through a copy of `model`, in batches that are cut down to fit in `memory` bytes.

    That changes nothing unless the model couples the samples of a batch, as batchnorm does in
    train mode. Then it changes the statistics, and there is a warning.
    """
    check_batch_size(batch_size)
    x = as_samples(inputs, "inputs")
    if all(torch.equal(row, x[0]) for row in x):
        raise BadInput("the inputs are all the same, so they have no spread to compare with")

    with float64_twin(model, x) as (twin, device):
        couples, bytes_each = _try_out(twin, x[:TRIAL_SIZE].to(device, copy=True).double())
        wanted = len(batches(x, batch_size)[0])
        size = max(int(min(wanted, memory / bytes_each)), 3 if couples else 1)
        if couples and size < wanted:
            warnings.warn(
                f"the model uses batch statistics, and a batch of {wanted} would need "
                f"{wanted * bytes_each / 1e9:.2g} GB, so they are taken over {size} samples or "
                "fewer; raise `memory`, or call model.eval()",
                RuntimeWarning,
                stacklevel=5,
            )
        rows = batches(torch.arange(len(x), device=x.device), size if size < wanted else batch_size)
        yield Passes(twin, x, device, rows, couples)


def _try_out(model: nn.Module, batch: Tensor) -> tuple[bool, float]:
    """Whether one sample's output depends on the others, and the bytes kept for each sample."""
    weights = {each.untyped_storage().data_ptr() for each in model.parameters()}
    kept: dict[int, int] = {}

    def note(saved: Tensor) -> Tensor:
        storage = saved.untyped_storage()
        if storage.data_ptr() not in weights:
            kept[storage.data_ptr()] = storage.nbytes()
        return saved.detach()

    batch.requires_grad_()
    noting = torch.autograd.graph.saved_tensors_hooks(note, lambda saved: saved)
    with noting, own_randomness(batch.device):
        output = prediction(model, batch)
    first_only = torch.zeros_like(output)
    first_only[0] = gaussian_like(output[0], generator("trial"))
    couples = bool(_gradient(output, batch, first_only)[1:].nan_to_num().any())
    return couples, math.ceil((sum(kept.values()) + batch.nbytes) / len(batch))


def _gradient(output: Tensor, batch: Tensor, seed: Tensor) -> Tensor:
    if not output.requires_grad:
        raise BadInput("no gradient leads from the model's output to its input")
    return torch.autograd.grad(output, batch, seed)[0]


def row_squares(values: Tensor) -> Tensor:
    """‖row‖² (n,), for values (n, ...)."""
    return values.reshape(len(values), -1).square().sum(1)
