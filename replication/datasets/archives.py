"""Which arrays of a user's `.npz` are the inputs and their labels."""

from collections.abc import Collection
from pathlib import Path

from replication.errors import BadInput

INPUT_WORDS = ("x", "inputs", "features", "data", "images", "arr_0")
LABEL_WORDS = ("y", "labels", "label", "targets", "target", "arr_1")
SPLITS = ("", "train", "test", "val", "valid", "validation")  # in order of preference


def choose_arrays(
    path: Path, names: Collection[str], inputs: str | None, label: str | None
) -> tuple[str, str | None]:
    """The names of the inputs and of the labels. One that is not given matches the other's split.

    So `y_test` goes with `x_test`, and `train_images` with `train_labels`.
    """
    listing = f"its arrays are {', '.join(names)}"

    def named(wanted: str) -> str:
        matches = [name for name in names if name.casefold() == wanted.casefold()]
        if not matches:
            raise BadInput(f"{path} has no array {wanted!r}; {listing}")
        return wanted if wanted in matches else matches[0]

    x, y = named(inputs) if inputs else None, named(label) if label else None
    if x and x == y:
        raise BadInput(f"the array {x} of {path} cannot be both the inputs and the labels")
    xs = _by_split([name for name in names if name != y], INPUT_WORDS)
    ys = _by_split([name for name in names if name != x], LABEL_WORDS)

    if x is None:
        x = _partner(y, xs) if y else next(iter(xs.values()), None)
    if x is None:
        others = [name for name in names if name not in ([y] if y else ys.values())]
        if len(others) != 1 or others[0] in xs.values():
            raise BadInput(f"name the array of inputs in {path} with --inputs; {listing}")
        x = others[0]
    return x, y or _partner(x, ys)


def _by_split(names: Collection[str], words: tuple[str, ...]) -> dict[str, str]:
    """The array that each split has under one of `words`."""
    plain = {_letters(name): name for name in names}
    found: dict[str, str] = {}
    for split in SPLITS:
        for word in map(_letters, words):
            if name := plain.get(word + split) or plain.get(split + word):
                found.setdefault(split, name)
    return found


def _partner(name: str, candidates: dict[str, str]) -> str | None:
    """The candidate of the same split as `name`; or the only one, if one of them names no split."""
    split = next(iter(_by_split([name], INPUT_WORDS + LABEL_WORDS)), "")
    if split in candidates:
        return candidates[split]
    if len(candidates) == 1 and (not split or "" in candidates):
        return next(iter(candidates.values()))
    return None


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
