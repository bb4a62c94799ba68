"""Getting a user's model ready to be measured, without changing it."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from replication.errors import BadInput
from replication.metrics.samples import first_entry, read_batches, tensors_in
from replication.networks.mlp import MLP
from replication.networks.randomness import own_randomness
from replication.numerics import tf32
from replication.probing.arguments import Arguments, Inputs, as_arguments
from replication.probing.copies import copy_model, unwrapped
from replication.probing.kernels import ReadOnly


class ModelFailed(BadInput):
    """The model's own code raised an error."""


@dataclass(frozen=True)
class Prepared:
    """A private copy of a model, or of its part called `name`, with arguments that it takes."""

    model: nn.Module
    name: str
    arguments: Arguments

    @property
    def device(self) -> torch.device:
        """Where the weights are; for a model without any, where the inputs are."""
        weights = chain(self.model.parameters(), self.model.buffers())
        return next(weights, self.arguments.first).device

    @property
    def dtype(self) -> torch.dtype | None:
        weights = chain(self.model.parameters(), self.model.buffers())
        return next((each.dtype for each in weights if each.is_floating_point()), None)

    @property
    def is_ours(self) -> bool:
        """The paper's network on real inputs. Studies measure thousands, and it needs no trial."""
        return type(self.model) is MLP and self.arguments.first.is_floating_point()

    def batch(self, rows: Tensor) -> Arguments:
        return self.arguments.take(rows, self.device, self.dtype)

    def output(self, batch: Arguments) -> Any:
        with torch.no_grad():
            return run(self.model, batch, seed=0)


@contextmanager
def prepared(model: nn.Module, inputs: Inputs, trial_size: int) -> Iterator[Prepared]:
    """A copy of `model` that shares its weights, after a trial on `trial_size` samples.

    The trial gives lazy layers their weights, and finds out whether the model takes whole numbers.
    """
    if not isinstance(model, nn.Module):
        raise BadInput(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    with torch.inference_mode(False), _restoring_buffers(model):
        name, part, inputs = _part_that_fits(unwrapped(model), inputs)
        shared = Prepared(copy_model(part, lambda weight: weight), name, as_arguments(part, inputs))
        if shared.is_ours:
            yield shared
            return
        rows, guard = torch.arange(len(shared.arguments))[:trial_size], ReadOnly(part.parameters())
        try:
            with guard:
                ready = _after_trial(shared, rows)
        except ModelFailed:
            if not guard.tried:
                raise
        if guard.tried:  # as an embedding with `max_norm` does, so it gets weights of its own
            ready = _after_trial(replace(shared, model=copy_model(part)), rows)
        yield _without_leading_padding(ready)


def run(model: nn.Module, batch: Arguments, seed: int) -> Any:
    """The model's output. Each `seed` always meets the same dropout."""
    with (
        own_randomness(seed, batch.first.device),
        tf32(False),
        torch.jit.optimized_execution(False),  # fused kernels can be neither seen nor widened
        naming_the_batch(batch),
    ):
        return batch.give_to(model)


@contextmanager
def naming_the_batch(batch: Arguments) -> Iterator[None]:
    """Say in one line what the model was given, if it fails on it."""
    try:
        yield
    except (torch.OutOfMemoryError, MemoryError, BadInput, Warning):
        raise
    except Exception as error:  # it is the user's code, and may raise anything
        lines = str(error).strip().splitlines() or [type(error).__name__]
        cause = lines[-1] if "TorchScript" in lines[0] else lines[0]
        raise ModelFailed(f"the model failed on {batch}: {cause}") from error


def warn_of_idle_batchnorm(model: nn.Module) -> None:
    """Untrained batchnorm in eval mode passes its input on unchanged."""

    def is_idle(module: nn.Module) -> bool:
        mean, variance = (getattr(module, f"running_{each}", None) for each in ("mean", "var"))
        if module.training or not isinstance(mean, Tensor) or not isinstance(variance, Tensor):
            return False
        return nn.parameter.is_lazy(mean) or bool((mean == 0).all() and (variance == 1).all())

    if isinstance(model, nn.Module) and any(map(is_idle, model.modules())):
        warnings.warn(
            "the model's batchnorm is untrained and in eval mode, where it does nothing, so this "
            "measures a network without it; call model.train(), or pass --train-mode",
            RuntimeWarning,
            stacklevel=3,
        )


def _part_that_fits(model: nn.Module, inputs: Inputs) -> tuple[str, nn.Module, Inputs]:
    """Of two towers, the one that the inputs are for. Of an encoder and a decoder, the encoder,
    unless the decoder has inputs too. A loader that had to be read comes back as its batches."""
    has_towers = all(hasattr(model, tower) for tower in ("vision_model", "text_model"))
    has_decoder = getattr(getattr(model, "config", None), "is_encoder_decoder", False)
    if not has_towers and not (has_decoder and hasattr(model, "get_encoder")):
        return "", model, inputs

    example: Any = inputs
    if isinstance(inputs, DataLoader):
        batches = read_batches(inputs)
        inputs, example = DataLoader(batches, None, collate_fn=lambda batch: batch), batches[:1]  # type: ignore[arg-type]
    while isinstance(example, list) and example and isinstance(example[0], Mapping | list | tuple):
        example = example[0]
    names = set(example) if isinstance(example, Mapping) else set()
    first = first_entry(example)
    is_text = "input_ids" in names or (not names and getattr(first, "ndim", 2) <= 2)

    if has_towers and not {"input_ids", "pixel_values"} <= names:
        name = "text_model" if is_text else "vision_model"
        return name, model.get_submodule(name), inputs
    is_sequence = is_text or "input_features" in names or getattr(first, "ndim", 0) == 3
    if has_decoder and is_sequence and not any(name.startswith("decoder_") for name in names):
        encoder = model.get_encoder()  # type: ignore[operator]
        if encoder is not model:
            message = "there are no decoder_input_ids, so only the encoder is measured"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            return next(k for k, v in model.named_modules() if v is encoder), encoder, inputs
    return "", model, inputs


def _after_trial(ready: Prepared, rows: Tensor) -> Prepared:
    """Whole numbers stay whole if the model takes them so. If not, they become real."""
    arguments = ready.arguments
    signals = {name: arguments.tensors[name] for name in arguments.signals}
    whole = {name: each for name, each in signals.items() if not each.is_floating_point()}
    failure = None
    try:
        output = ready.output(ready.batch(rows))
        if not whole or any(each.is_floating_point() for each in tensors_in(output)):
            return ready
    except ModelFailed as error:
        if not whole:
            raise
        failure = error

    # Token ids may have been saved as bytes, which an embedding does not take.
    for convert in (Tensor.long, _as_real) if failure else (_as_real,):
        tensors = {name: convert(each) for name, each in whole.items()}
        converted = replace(ready, arguments=arguments.with_tensors(tensors))
        try:
            converted.output(converted.batch(rows))
        except ModelFailed:
            continue
        return converted
    if failure:
        raise failure
    return ready


def _as_real(whole: Tensor) -> Tensor:
    return whole.float() if whole.element_size() <= 2 else whole.cpu().double()


def _without_leading_padding(ready: Prepared) -> Prepared:
    """Padding on the left moves to the right, since most models count positions from column 0."""
    mask = ready.arguments.mask
    if mask is None or mask[:, 0].all():
        return ready
    lead = mask.int().argmax(1).cpu()

    columns = (torch.arange(mask.shape[1]) + lead[:, None]) % mask.shape[1]
    rows = torch.arange(len(mask))[:, None]
    moved = replace(ready, arguments=ready.arguments.map_tokens(lambda each: each[rows, columns]))

    # A model that reads its result off the last column needs the padding where it is.
    shortest = lead.argmax().repeat(2)
    cut = ready.batch(shortest).map_tokens(lambda tensor: tensor[:, int(lead.max()) :].clone())
    try:
        alone = first_entry(ready.output(cut))
    except ModelFailed:  # it takes one length only, so it was made for this padding
        return ready
    outputs = [first_entry(each.output(each.batch(shortest))) for each in (ready, moved)]
    if outputs[0].shape != alone.shape:
        return moved
    left_error, right_error = ((each - alone).norm() / alone.norm() for each in outputs)
    return ready if left_error < 1e-4 < right_error else moved


@contextmanager
def _restoring_buffers(model: nn.Module) -> Iterator[None]:
    """A forward pass that names its model as a global variable runs the original's batchnorm."""
    training = (module for module in model.modules() if getattr(module, "training", False))
    buffers = (each for module in training for each in module.buffers(recurse=False))
    saved = [(each, each.clone()) for each in buffers if not nn.parameter.is_lazy(each)]
    try:
        yield
    finally:
        for buffer, before in saved:
            if buffer.layout == torch.strided and not torch.equal(buffer, before):
                buffer.detach().copy_(before)
