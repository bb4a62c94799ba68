"""Finding the padding by experiment.

An argument is a mask, or holds lengths, if the entries that it hides can change without moving the
rest of the output. Its name does not matter.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from replication.errors import BadInput
from replication.numerics import generator
from replication.probing.arguments import OUTPUT
from replication.probing.models import Prepared, same

Place = tuple[str, int]  # a tensor, and its axis of positions


def varies(tensor: Tensor, real: Tensor | None = None) -> bool:
    """Whether the samples differ in any entry that is `real`."""
    if real is None:
        return any(not torch.equal(row, tensor[0]) for row in tensor)
    real = real.to(tensor.device).expand_as(tensor)
    return bool(((tensor != tensor.gather(0, real.byte().argmax(0, True))) & real).any())


def along(real: Tensor, axis: int, ndim: int) -> Tensor:
    """`real` (n, T), shaped to broadcast with a tensor whose positions are on `axis`."""
    return real.reshape(len(real), *[-1 if each == axis else 1 for each in range(1, ndim)])


def without_masks(ready: Prepared, moving: list[str]) -> tuple[Prepared, set[str]]:
    """`ready` with its padding marked, and the names of the masks and lengths.

    `moving` names the tensors that move the output.
    """
    tensors, masks = ready.arguments.tensors, set()
    data = [name for name in moving if tensors[name].ndim > 1 and not _as_masks(tensors[name])]
    for name in sorted(tensors, key=data.__contains__):
        for real in _possible_masks(ready, name, data):
            if found := _Guess(ready, name, real).confirmed(data, name in moving):
                ready, masks = found, masks | {name} - set(data)
                break
    return ready, masks


def _as_masks(tensor: Tensor) -> list[Tensor]:
    """Both readings (n, T) of a tensor that has two values, and a shape that a mask can have."""
    sizes = [size for size in tensor.shape[1:] if size > 1]
    if len(sizes) not in (1, 2) or len(set(sizes)) > 1 or len(tensor[0].unique()) > 2:
        return []
    flat = tensor.cpu().reshape(len(tensor), *sizes)
    flat = flat if len(sizes) == 1 else flat.diagonal(dim1=1, dim2=2)  # of pairs of positions
    return [flat == each for each in flat.unique().flip(0)] if len(flat.unique()) == 2 else []


def _possible_masks(ready: Prepared, name: str, data: list[str]) -> Iterator[Tensor]:
    tensors = ready.arguments.tensors
    tensor = tensors[name].cpu()
    if name not in data:
        yield from _as_masks(tensor)
        lengths = tensor.double().reshape(len(tensor), -1)
        if lengths.shape[1] == 1 and (lengths == lengths.round()).all() and lengths.min() >= 1:
            sizes = {size for each in data for size in tensors[each].shape[1:]}
            fitting = [size for size in sorted(sizes) if lengths.min() < size >= lengths.max()]
            yield from (torch.arange(size) < lengths for size in fitting)
    elif tensor.ndim <= 3 and name not in ready.arguments.real:  # it may end in a filler
        flat = tensor.reshape(*tensor.shape[:2], -1)
        real = (flat != flat[:, -1].double().flatten().mode().values).any(2)
        real[:, 0] = True  # a decoder may start from the padding's id
        if _is_at_the_end(real) and not real[:, -2:].any(1).all() and varies(real):
            yield real


def _is_at_the_end(real: Tensor) -> bool:
    return bool((real[:, :-1] >= real[:, 1:]).all())


@dataclass(frozen=True)
class _Guess:
    """The guess that the argument `name` marks padding where `real` (n, T) is false."""

    ready: Prepared
    name: str
    real: Tensor

    @property
    def shortest(self) -> int:
        lengths = self.real.sum(1)
        return int(lengths.where(lengths > 0, self.real.shape[1]).argmin())

    @property
    def rows(self) -> Tensor:
        extremes = torch.tensor([self.shortest, int(self.real.sum(1).argmax())])
        return torch.cat([self.ready.trial, extremes]).unique()

    def confirmed(self, data: list[str], is_heeded: bool) -> Prepared | None:
        """The model with this padding marked, or None if the guess is wrong."""
        tensors, size = self.ready.arguments.tensors, self.real.shape[1]
        places = [(k, a) for k, v in tensors.items() for a in range(1, v.ndim) if v.size(a) == size]
        is_filler_only = self.name in data
        padded: dict[str, int] = {}
        leaks = shows = False
        for name, axis in places:
            if name in padded or name not in ([self.name] if is_filler_only else data):
                continue
            by_position = tensors[name].cpu().movedim(axis, 1)
            if not varies(by_position, along(self.real, 1, by_position.ndim)):
                continue
            hidden = by_position[~self.real]
            is_filler = len(hidden) > 1 and bool((hidden == hidden[0]).all())
            rest_stays, all_stays = self.scramble((name, axis), self.real[self.rows])
            is_idle = not is_heeded and tensors[self.name].ndim > 1 and _is_at_the_end(self.real)
            if is_filler or all_stays or (rest_stays and (is_idle or self.is_cause((name, axis)))):
                padded[name], leaks, shows = axis, leaks or not rest_stays, shows or not all_stays
        is_at_an_end = _is_at_the_end(self.real) or _is_at_the_end(self.real.flip(1))
        if not padded or (leaks and not (is_heeded and is_at_an_end)):
            return None
        if is_filler_only and not leaks and tensors[self.name].is_floating_point():
            return None
        if not self.real.any(1).all():
            row = int(self.real.any(1).int().argmin())
            raise BadInput(f"row {row} of {self.name} is all padding; leave that sample out")

        # Token types and the like go with the padded tensors, unless another sequence is as long.
        is_alone = all(name in padded or name not in data for name, _ in places)
        followers = [(k, a) for k, a in places if k == self.name or (is_alone and a == 1)]
        places = [*padded.items(), *(each for each in followers if each[0] not in padded)]
        guess = self.padded_on_the_right(places)
        real = {k: along(guess.real, a, tensors[k].ndim) for k, a in places}
        real_outputs, ignores_length = guess.in_the_output(places, shows or is_alone)
        if leaks and not ignores_length:
            if is_filler_only:
                return None
            raise BadInput(
                f"the output changes with the amount of padding, in spite of {self.name}; pass "
                "samples of one length, without padding"
            )
        return guess.ready.with_arguments(real=real_outputs | guess.ready.arguments.real | real)

    def scramble(self, place: Place, real: Tensor, mask: Tensor | None = None) -> tuple[bool, bool]:
        """Put other data where `real` is false. Does the output stay elsewhere, and everywhere?"""
        (name, axis), rows = place, self.rows
        values = self.ready.arguments.tensors[name][rows].cpu().movedim(axis, 1)
        known = values[self.real[rows]]
        values[~real] = known[generator("padding").integers(len(known), size=int((~real).sum()))]
        given = {} if mask is None else {self.name: mask}
        before = self.ready.output(rows, given)
        after = self.ready.output(rows, given | {name: values.movedim(1, axis)})
        if before is None or after is None or before.shape != after.shape:
            return False, False
        axes = [each for each in range(1, before.ndim) if before.shape[each] == real.shape[1]]
        axes = axes if len(before) == len(rows) else []
        rests = (along(real, each, before.ndim).to(before.device) for each in axes)
        all_stays = same(before, after)
        return all_stays or any(same(before * r, after * r) for r in rests), all_stays

    def is_cause(self, place: Place) -> bool:
        """Whether another value of the argument hides other entries.

        A causal model ignores later positions anyway, whatever the argument means.
        """
        real, mask = self.real[self.rows], self.ready.arguments.tensors[self.name][self.rows]
        others = [(real.roll(1, 0), mask.roll(1, 0))]
        if mask[0].numel() > 1:
            others.append((real.flip(1), mask.flip(list(range(1, mask.ndim)))))
        return any(
            self.scramble(place, other, other_mask)[0] and not self.scramble(place, other)[0]
            for other, other_mask in others
        )

    def columns(self, places: list[Place], rows: Tensor, columns: Tensor) -> dict[str, Tensor]:
        """The tensors of `rows`, with only the positions in `columns`."""
        tensors = {name: self.ready.arguments.tensors[name][rows] for name, _ in places}
        for name, axis in places:
            chosen = tensors[name].movedim(axis, 1)[torch.arange(len(rows))[:, None], columns]
            tensors[name] = chosen.movedim(1, axis).contiguous()
        return tensors

    def cut(self, places: list[Place], row: int, spare: float = 0) -> Tensor | None:
        """The output for one sample that keeps only a `spare` share of its padding."""
        rows, hidden = torch.tensor([row, row]), ~self.real[row]
        kept = ~hidden | (hidden.cumsum(0) <= spare * hidden.sum())
        return self.ready.output(rows, self.columns(places, rows, kept.nonzero().T))

    def padded_on_the_right(self, places: list[Place]) -> "_Guess":
        """Most models count positions from column 0, so padding on the left moves to the right."""
        size, everyone = self.real.shape[1], torch.arange(len(self.real))
        columns = (torch.arange(size) + self.real.int().argmax(1, True)) % size
        real = self.real.gather(1, columns)
        if self.real[:, 0].all() or not _is_at_the_end(real):
            return self
        tensors = self.ready.arguments.tensors | self.columns(places, everyone, columns)
        moved = replace(self, ready=self.ready.with_arguments(tensors=tensors), real=real)
        alone = self.cut(places, self.shortest)
        left, right = (
            same(each.cut(places, self.shortest, 1), alone, 1e-4) for each in (self, moved)
        )
        # A model that takes one length only, or reads the last column, needs the padding there.
        return self if alone is None or (left and not right) else moved

    def in_the_output(self, places: list[Place], may_show: bool) -> tuple[dict[str, Tensor], bool]:
        """Which outputs are real, and whether those stay the same with less padding."""
        usual, size = self.ready.output(self.rows), self.real.shape[1]
        whole, shorter = (self.cut(places, self.shortest, spare) for spare in (1, 0.5))
        if usual is None or len(usual) != len(self.rows):
            return {}, True
        if whole is None or shorter is None:  # the model takes one length only
            has_tokens = may_show and usual.ndim > 2 and size in usual.shape[1:]
            axis = usual.shape[1:].index(size) + 1 if has_tokens else 0
            return {OUTPUT: along(self.real, axis, usual.ndim)} if axis else {}, False
        tolerance = max(1e-4, 4 * torch.finfo(usual.dtype).eps)
        axes = [each for each in range(1, usual.ndim) if usual.shape[each] != shorter.shape[each]]
        if not axes:
            return {}, same(whole, shorter, tolerance)

        axis, real, lengths = axes[0], self.real, self.real.sum(1)
        if usual.shape[axis] != size or len(axes) > 1:  # as for the frames of a sound
            one_of_each = {int(length): row for row, length in enumerate(lengths)}
            for row in one_of_each.values():
                if len(axes) > 1 or (alone := self.cut(places, row)) is None:
                    raise BadInput(
                        f"it cannot be told which outputs {self.name} marks as padding; pass "
                        "samples of one length, without padding"
                    )
                lengths[self.real.sum(1) == self.real[row].sum()] = alone.shape[axis]
            real = torch.arange(usual.shape[axis]) < lengths[:, None]
        whole, shorter = (t.narrow(axis, 0, int(lengths[self.shortest])) for t in (whole, shorter))
        return {OUTPUT: along(real, axis, usual.ndim)}, same(whole, shorter, tolerance)
