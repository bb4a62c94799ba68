"""Sending inputs through a model, and gradients back, within a bound on memory."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.attention import SDPBackend, sdpa_kernel

from replication.errors import BadInput
from replication.metrics.moments import row_squares
from replication.metrics.samples import check_batch_size
from replication.networks.randomness import GLOBAL_STATE
from replication.numerics import batches, gaussian_like, generator
from replication.probing.arguments import Inputs
from replication.probing.kernels import storage_of
from replication.probing.model_map import ModelMap, Watch
from replication.probing.models import ModelFailed, Prepared, prepared

MEMORY = 1e9  # bytes that one backward pass may keep, by default
TRIAL_SIZE = 4
WORKING_COPIES = 8  # of a batch's input and output: probes, gradients and centred values
SHARE_FOR_OUTPUTS = 0.1  # of the memory. If they all fit, no pass has to be repeated

Probe = Callable[[Tensor, Tensor], Tensor]  # g_L, from the rows and their f_L


@dataclass(frozen=True)
class Passes:
    """A model and its inputs, in batches of `rows`."""

    model_map: ModelMap
    rows: tuple[Tensor, ...]
    couples_samples: bool
    keeps_outputs: bool
    _outputs: dict[int, Tensor] = field(default_factory=dict)

    @torch.no_grad()
    def output(self, rows: Tensor) -> Tensor:
        """f_L of one of the batches."""
        if int(rows[0]) in self._outputs:
            return self._outputs[int(rows[0])]
        return self._kept(rows, self.model_map(self.model_map.signal(rows), rows))

    def backward(
        self, rows: Tensor, probe: Probe, watch: Watch | None = None
    ) -> tuple[Tensor, ...]:
        """f_L, ‖g_L‖² and ‖g₀‖² for each of `rows`."""
        signal = self.model_map.signal(rows).requires_grad_()
        output = self.model_map(signal, rows, watch)
        seed = probe(rows, output.detach())
        gradient = self.model_map.gradient(output, signal, seed, rows)
        squares = row_squares(gradient, self.model_map.real_inputs(rows))
        return self._kept(rows, output.detach()), row_squares(seed), squares

    def derivative_along(self, rows: Tensor, directions: Tensor) -> Tensor:
        """J·u for each of `rows`."""
        signal = self.model_map.signal(rows)
        directions = directions.to(signal.dtype)
        if self.model_map.is_ours:
            # Jᵀv is linear in v, so its gradient along u is J·u. On narrow layers this is faster.
            output = self.model_map(signal.requires_grad_(), rows)
            v = torch.zeros_like(output, requires_grad=True)
            (back,) = torch.autograd.grad(output, signal, v, create_graph=True)
            if back.requires_grad:
                return torch.autograd.grad(back, v, directions)[0]
            signal = signal.detach()
        try:
            with _forward_mode():
                output = self.model_map(forward_ad.make_dual(signal, directions), rows)
                tangent = forward_ad.unpack_dual(output).tangent
            return torch.zeros_like(output) if tangent is None else tangent.detach()
        except ModelFailed:  # it ran before, so some part lacks a forward-mode derivative
            message = "the model has no forward-mode derivative, so central differences stand in"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        step = torch.finfo(signal.dtype).eps ** 0.4
        with torch.no_grad():
            ahead, behind = (self.model_map(signal + h * directions, rows) for h in (step, -step))
        return (ahead - behind) / (2 * step)

    def _kept(self, rows: Tensor, output: Tensor) -> Tensor:
        if self.keeps_outputs:
            self._outputs[int(rows[0])] = output.clone()  # it may be a view of something large
        return output


@contextmanager
def passes_through(
    model: nn.Module, inputs: Inputs, batch_size: int, memory: float = MEMORY, copies: int = 1
) -> Iterator[Passes]:
    """Passes through a copy of `model`, in batches that are cut down to fit in `memory` bytes.

    That changes nothing unless the model couples the samples of a batch, as batchnorm does in
    train mode. Then it changes the statistics, and there is a warning. A caller that keeps
    `copies` of the activations gets smaller batches for that, where it changes nothing.
    """
    check_batch_size(batch_size)
    with prepared(model, inputs, TRIAL_SIZE) as ready, torch.enable_grad():
        signals = [ready.arguments.tensors[name] for name in ready.arguments.signals]
        if all(torch.equal(row, each[0]) for each in signals for row in each):
            raise BadInput("the inputs are all the same, so they have no spread to compare with")

        everyone = torch.arange(len(ready.arguments))
        model_map, couples, bytes_each = _widest(ready, everyone[:TRIAL_SIZE])
        wanted = len(batches(everyone, batch_size)[0])
        fitting = memory / bytes_each / (1 if couples else copies)
        size = max(int(min(wanted, fitting)), 3 if couples else 1)
        if couples and size < wanted:
            warnings.warn(
                f"the model uses batch statistics, and a batch of {wanted} would need "
                f"{wanted * bytes_each / 1e9:.2g} GB, so they are taken over {size} samples or "
                "fewer; raise `memory`, or call model.eval()",
                RuntimeWarning,
                stacklevel=5,
            )
        keeps = 8 * len(everyone) * model_map.output_shape.numel() <= SHARE_FOR_OUTPUTS * memory
        yield Passes(
            model_map, batches(everyone, size if size < wanted else batch_size), couples, keeps
        )


def _widest(ready: Prepared, trial: Tensor) -> tuple[ModelMap, bool, float]:
    try:
        return _tried_out(ModelMap(ready, torch.float64, trial), trial)
    except ModelFailed as error:
        found = _tried_out(ModelMap(ready, torch.float32, trial), trial)
        message = f"the NLC is measured in float32, since in float64 {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=6)
        return found


def _tried_out(model_map: ModelMap, rows: Tensor) -> tuple[ModelMap, bool, float]:
    """With whether one sample's output depends on the others, and the bytes for each sample."""
    weights = {storage_of(each) for each in model_map.model.parameters()} | {0}
    kept: dict[int, int] = {}

    def note(saved: Tensor) -> Tensor:
        if storage_of(saved) not in weights:
            kept[storage_of(saved)] = saved.untyped_storage().nbytes()
        return saved.detach()

    signal = model_map.signal(rows).requires_grad_()
    with torch.autograd.graph.saved_tensors_hooks(note, lambda saved: saved):
        output = model_map(signal, rows)
    first_only = torch.zeros_like(output)
    first_only[0] = gaussian_like(output[0], generator("trial"))
    couples = bool(model_map.gradient(output, signal, first_only, rows)[1:].nan_to_num().any())
    if model_map.precision and not model_map.precision.needed:
        model_map.precision = None
    working = WORKING_COPIES * (signal.nbytes + output.nbytes)
    return model_map, couples, math.ceil((sum(kept.values()) + working) / len(rows))


@contextmanager
def _forward_mode() -> Iterator[None]:
    """PyTorch has one level of it in a process, and the fused attention kernels lack it."""
    with GLOBAL_STATE, forward_ad.dual_level(), sdpa_kernel(SDPBackend.MATH):
        fast_path = torch.backends.mha.get_fastpath_enabled()
        torch.backends.mha.set_fastpath_enabled(False)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "`torch.jit.script`")  # forward mode's own set-up
                yield
        finally:
            torch.backends.mha.set_fastpath_enabled(fast_path)
