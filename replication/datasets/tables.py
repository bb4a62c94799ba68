"""A user's table of examples, as spreadsheets and people save it."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from replication.datasets.cells import Row, Sheet, tidy
from replication.datasets.columns import (
    THOUSANDS,
    Column,
    as_features,
    as_labels,
    is_missing,
    is_number,
)
from replication.errors import BadInput

INDEX_NAMES = ("", "Unnamed: 0")  # as pandas saves an index, the first time and the second
FEWEST_COUNTED = 10  # fewer whole numbers may well be in order by chance


@dataclass(frozen=True)
class Table:
    """`features` (n, d), and `labels` (n,) as positions in `classes`, if a column held them."""

    columns: list[str]
    features: np.ndarray
    labels: np.ndarray | None
    classes: list[str]
    notes: list[str]


class Header(NamedTuple):
    """The columns' names. Where the file has none, they are the numbers from 1."""

    names: list[str]
    in_file: bool

    def find(self, wanted: str) -> int:
        """The position of the column with this name, in any letter case, or with this number."""
        key, width = tidy(wanted).casefold(), len(self.names)
        matches = [column for column, name in enumerate(self.names) if name.casefold() == key]
        if len(matches) > 1:
            raise BadInput(f"{len(matches)} columns are named {wanted!r}")
        if matches:
            return matches[0]
        if key.isdecimal() and 1 <= int(key) <= width:
            return int(key) - 1
        known = f"the columns are {listing(self.names)}" if self.in_file else "there is no header"
        raise BadInput(
            f"no column is named {wanted!r}: {known}; a number from 1 to {width} works too"
        )


def read_table(path: Path, label: str | None = None, drop: Sequence[str] = ()) -> Table:
    """Read a comma-, semicolon- or tab-separated file.

    `label` is a column's name or number. Each of `drop` is one too, or several joined by commas.
    """
    try:
        return _read(Sheet.read(path), label, drop)
    except (BadInput, csv.Error) as error:
        raise BadInput(f"{path}: {error}") from error


def listing(items: Sequence[str], most: int = 60) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def _read(sheet: Sheet, label: str | None, drop: Sequence[str]) -> Table:
    head = sheet.head()
    titles = _titles(head)
    notes = [f"Row {row.line} is left out as a title." for row in titles]
    header = _header(head[len(titles) :], label)
    target = None if label is None else header.find(label)
    dropped = {header.find(name) for each in drop for name in _names_in(each, header)}
    if target in dropped:
        raise BadInput(f"the column {label!r} is both the label and left out")
    if above := head[: len(titles) + header.in_file]:
        sheet = sheet.below(above[-1])

    wanted = set(range(len(header.names))) - dropped - {target}
    if 0 in wanted and header.names[0] in INDEX_NAMES:
        notes.append("The first column has no name, so it is left out as an index.")
        wanted.remove(0)
    all_named = all(header.names[position] for position in wanted)  # others may be empty
    quick = all_named and _points_are_decimal(sheet, wanted)
    columns = _columns(sheet, header.names, numeric=wanted if quick else set())
    kept = [
        column._replace(name=column.name or str(position + 1))
        for position, column in enumerate(columns)
        if position in wanted and (column.name or column.where(bool).any())
    ]
    if not kept:
        raise BadInput("it has no feature columns")

    names, features = [column.name for column in kept], as_features(sheet, kept)
    labels, classes = (None, []) if target is None else as_labels(sheet, columns[target])
    if constant := [names[column] for column in np.flatnonzero(np.ptp(features, axis=0) == 0)]:
        notes.append(f"Constant columns carry no information: {listing(constant)}.")
    _warn_of_row_counts(names, features)
    return Table(names, features, labels, classes, notes)


def _points_are_decimal(sheet: Sheet, columns: set[int]) -> bool:
    """Whether the first rows show it. If not, `as_features` must see every cell as text."""
    cells = (cell for row in sheet.head() for n, cell in enumerate(row.cells) if n in columns)
    clear = ("." in cell and not re.match(THOUSANDS, cell) for cell in cells)
    return any(clear) or b"." not in sheet.content


def _titles(rows: list[Row]) -> list[Row]:
    """A title is a leading row of text that fills at most half of the usual cells."""
    usual = Counter(sum(map(bool, row.cells)) for row in rows).most_common(1)[0][0]
    for start, row in enumerate(rows):
        filled = [cell for cell in row.cells if cell]
        if 2 * len(filled) > usual or all(map(is_number, filled)):
            return rows[:start]
    return []


def _header(rows: list[Row], label: str | None) -> Header:
    """A header names the label, has words where the row below has numbers, or is 0, 1, 2, …"""
    first, below = rows[0].cells, rows[1].cells if len(rows) > 1 else []
    width = max(column for column, cell in enumerate(first) if cell) + 1

    def is_text(cell: str) -> bool:
        return not is_missing(cell) and not is_number(cell)

    wanted = tidy(label or "").casefold()
    names_label = is_text(wanted) and wanted in map(str.casefold, first)
    numeric = [above for above, cell in zip(first, below, strict=False) if is_number(cell)]
    numbered = [str(column) for column in range(width)]
    from_pandas = width > 2 and first[:width] in (numbered, ["", *numbered[:-1]])
    if names_label or from_pandas or 2 * sum(map(is_text, numeric)) > len(numeric):
        return Header(first[:width], in_file=True)
    width = max([width, *(column + 1 for column, cell in enumerate(below) if cell)])
    return Header([str(column + 1) for column in range(width)], in_file=False)


def _names_in(text: str, header: Header) -> list[str]:
    """Commas separate names, unless they are part of one."""
    is_one_name = tidy(text).casefold() in map(str.casefold, header.names)
    return [text] if is_one_name else text.split(",")


def _columns(sheet: Sheet, names: list[str], numeric: set[int]) -> list[Column]:
    cells = sheet.columns(len(names), numeric)
    if len(cells[0]) < 2:
        raise BadInput("it needs at least 2 rows of data")
    surplus = [pc.not_equal(each, "").to_numpy() for each in cells[len(names) :]]
    if np.any(surplus):
        line = sheet.line_of(int(np.any(surplus, axis=0).argmax()))
        raise BadInput(f"row {line} has more than the table's {len(names)} columns")
    return list(map(Column, names, cells))


def _warn_of_row_counts(names: list[str], features: np.ndarray) -> None:
    """An id, in a file that is sorted by class, gives the class away."""
    if len(features) < FEWEST_COUNTED:
        return
    rising, falling = (features[1:] > features[:-1]).all(0), (features[1:] < features[:-1]).all(0)
    for column in np.flatnonzero(rising | falling):
        if not (features[:, column] % 1).any():
            warnings.warn(
                f"the column {names[column]!r} only counts the rows, and may give the class away; "
                f"leave it out with --drop {names[column]!r}",
                stacklevel=2,
            )
