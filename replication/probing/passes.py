"""Sending inputs through a model, and gradients back, within a bound on memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from replication.errors import BadInput
from replication.metrics.moments import row_squares, without_padding
from replication.metrics.samples import check_batch_size
from replication.numerics import centre, gaussian_like, generator, quadratic_mean
from replication.probing.arguments import Forward, Inputs
from replication.probing.derivatives import Trial, try_out
from replication.probing.forward_mode import forward_pass
from replication.probing.model_map import ModelMap
from replication.probing.models import Prepared, Watch, same
from replication.probing.padding import varies
from replication.probing.preparation import prepared
from replication.probing.signals import refuse_masked_outputs

MEMORY = 1e9  # bytes that one backward pass may keep, by default
SHARE_FOR_OUTPUTS = 0.1  # of the memory. If all outputs fit, no pass has to be repeated

WORTH_FLOAT32 = 1e8  # bytes of activations over all inputs. For fewer, its trial would not pay
# How far float32 may be from float64 in a trial. Rounding can move a unit across a kink, which
# changes one sample's slope at random, and far less than slopes differ between samples.
SAME_OUTPUTS, SAME_SLOPES = 1e-3, 2e-2
MOST_BIAS = 100  # the largest DBC that leaves float32 enough digits

Probe = Callable[[Tensor, Tensor], Tensor]  # g_L, from the rows and their f_L


@dataclass(frozen=True)
class Passes:
    """A model and its inputs, in batches of `rows`."""

    model_map: ModelMap
    trial: Trial
    rows: tuple[Tensor, ...]
    keeps_outputs: bool
    no_gradient: str  # why central differences replace autograd, if they do
    _outputs: dict[int, Tensor] = field(default_factory=dict)

    @torch.no_grad()
    def output(self, rows: Tensor, watch: Watch | None = None) -> Tensor:
        """f_L of one of the batches."""
        if int(rows[0]) in self._outputs and not watch:
            return self._outputs[int(rows[0])]
        return self._kept(rows, self.model_map(self.model_map.signal(rows), rows, watch))

    def backward(self, rows: Tensor, probe: Probe, watch: Watch | None = None) -> list[Tensor]:
        """f_L, ‖g_L‖² and ‖g₀‖² for each of `rows`."""
        signal, real = self.model_map.signal(rows), self.model_map.real_inputs(rows)
        if self.no_gradient:  # for Gaussian g_L and u, E‖Jᵀg_L‖² = E‖J·u‖²
            output, real_outputs = self.output(rows, watch), self.model_map.real_outputs(rows)
            scale = float(quadratic_mean(centre(signal))) or 1.0
            noise = scale * gaussian_like(signal, generator("differences", int(rows[0])))
            slopes = self.derivative_along(rows, without_padding(noise, real))[1] / scale
            slopes = without_padding(slopes, real_outputs)
            return [output, row_squares(torch.ones_like(slopes), real_outputs), row_squares(slopes)]
        output = self.model_map(signal.requires_grad_(), rows, watch)
        seed = probe(rows, output.detach())
        gradient = self.model_map.gradient(output, signal, seed, rows)
        return [self._kept(rows, output.detach()), row_squares(seed), row_squares(gradient, real)]

    def derivative_along(self, rows: Tensor, directions: Tensor) -> tuple[Tensor | None, Tensor]:
        """f_L if the pass gives it, and J·u, for each of `rows`."""
        signal = self.model_map.signal(rows)
        directions = directions.to(signal.dtype)
        if self.model_map.ready.is_ours and not self.no_gradient:
            # Jᵀv is linear in v, so its gradient along u is J·u. On narrow layers this is faster.
            output = self.model_map(signal.requires_grad_(), rows)
            v = torch.zeros_like(output, requires_grad=True)
            (back,) = torch.autograd.grad(output, signal, v, create_graph=True)
            return output.detach(), torch.autograd.grad(back, v, directions)[0]
        if not self.no_gradient and (
            found := forward_pass(self.model_map, signal, rows, directions)
        ):
            return found
        if not self.trial.step:
            cause = self.no_gradient or "it has no forward mode; pass covariance_weighted=False"
            raise BadInput(f"the model is too steep or too noisy for differences, and {cause}")
        return None, self.model_map.difference(signal, rows, directions, self.trial.step)

    def afresh(self) -> "Passes":
        """Without the outputs that were kept, for a model that has changed."""
        return replace(self, _outputs={})

    def _kept(self, rows: Tensor, output: Tensor) -> Tensor:
        if self.keeps_outputs:
            self._outputs[int(rows[0])] = output.clone()  # it may be a view of something large
        return output


@contextmanager
def passes_through(
    model: nn.Module,
    inputs: Inputs,
    batch_size: int,
    memory: float = MEMORY,
    copies: int = 1,
    forward: Forward | None = None,
) -> Iterator[Passes]:
    """Passes in float64 through a copy of `model`."""
    check_batch_size(batch_size)
    with prepared(model, inputs, forward, batch_size) as ready, torch.enable_grad():
        yield planned(ready, batch_size, memory, copies)


@torch.enable_grad()
def planned(
    ready: Prepared, batch_size: int, memory: float, copies: int = 1, float32: bool = False
) -> Passes:
    """Passes whose backward passes keep at most `memory` bytes; in `float32` only if that will do.

    Batches are split to fit, with room for `copies` of the activations. A split would change
    batch statistics, so a model that has them keeps its batches, and gets no backward pass.
    """
    if not varies(ready.arguments.first):
        raise BadInput("the inputs are all the same, so they have no spread to compare with")
    refuse_masked_outputs(ready)
    count, wanted = len(ready.arguments), len(ready.batches(batch_size)[0])
    trial = try_out(ready, memory / wanted)
    model_map, bytes_each = trial.model_map, trial.bytes_each
    stays_whole = trial.couples_samples or bool(ready.whole_batch)
    is_large = count * bytes_each > WORTH_FLOAT32 and not ready.is_ours
    fits = not stays_whole or wanted * bytes_each / 2 <= memory
    if float32 and is_large and fits and (narrow := _in_float32(ready, trial)):
        model_map, bytes_each = narrow, bytes_each // 2
        trial = trial._replace(model_map=narrow, step=None)

    fitting, no_gradient = max(int(memory / bytes_each / (1 if stays_whole else copies)), 1), ""
    if trial.failure:
        no_gradient = f"the backward pass fails: {trial.failure}"
    elif not trial.has_gradient:
        no_gradient = "autograd misses a part; remove no_grad, detach or a custom backward"
    elif stays_whole and fitting < wanted:
        no_gradient = (
            f"a backward pass over a whole batch of {wanted} samples needs "
            f"{wanted * bytes_each / 1e9:.2g} GB; raise `memory` or lower `batch_size`"
        )
    rows = ready.batches(fitting if fitting < wanted and not stays_whole else batch_size)
    keeps = 8 * count * model_map.output_shape.numel() <= SHARE_FOR_OUTPUTS * memory
    return Passes(model_map, trial, rows, keeps, no_gradient)


def _in_float32(ready: Prepared, trial: Trial) -> ModelMap | None:
    """The model in float32, if on the trial's samples it has the outputs and slopes of float64."""
    wide, rows = trial.model_map, ready.trial
    if torch.float64 in (ready.dtype, *(ready.arguments.kinds[k] for k in ready.arguments.signals)):
        return None
    if wide.dtype != torch.float64 or not trial.has_gradient or trial.slopes is None:
        return None
    real, (start, directions, slopes) = wide.real_outputs(rows), trial.slopes
    with suppress(BadInput):  # which would be a fault of float32 alone
        narrow = ModelMap(ready, torch.float32)
        narrow.drop_needless_casts()
        found = forward_pass(narrow, start.float(), rows, directions.float())
        exact, rounded = (each.trial_output.reshape(len(rows), -1) for each in (wide, narrow))
        exact, rounded = without_padding(exact, real), without_padding(rounded, real)
        if found and exact.norm() < MOST_BIAS * (spread := centre(exact)).norm():
            sizes = (row_squares(each, real).sqrt() for each in (slopes, found[1]))
            is_same = same(spread, centre(rounded), SAME_OUTPUTS)
            if is_same and same(next(sizes), next(sizes), SAME_SLOPES):
                return narrow
    return None
