"""A user's table of examples, as spreadsheets and people save it."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from replication.errors import BadInput

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?", "-"}


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """`features` (n, d), and `labels` (n,) as positions in `classes`, if a column held them."""

    columns: list[str]
    features: np.ndarray
    labels: np.ndarray | None
    classes: list[str]
    notes: list[str]


def read_table(path: Path, label: str | None = None) -> Table:
    """Read a comma-, semicolon- or tab-separated file. `label` is a column's name or number."""
    try:
        return _read(decode_text(path.read_bytes()), label)
    except (BadInput, csv.Error) as error:
        raise BadInput(f"{path}: {error}") from error


def decode_text(content: bytes) -> str:
    """UTF-16 by its mark, else UTF-8, else Windows' Western code page."""
    if content[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return content.decode("utf-16", errors="replace")
    if b"\0" in content:
        raise BadInput("it is not a text table; save it as CSV")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _read(text: str, label: str | None) -> Table:
    delimiter, rows = _split(text)
    rows, notes = _without_titles(rows)
    names, target, rows = _header(rows, label)
    if len(rows) < 2:
        raise BadInput("it needs at least 2 rows of data")
    for row in rows:
        if any(row.cells[len(names) :]):
            raise BadInput(f"row {row.line} has more than the table's {len(names)} columns")
        row.cells.extend([""] * (len(names) - len(row.cells)))

    kept = []
    for column, name in enumerate(names):
        if column == 0 != target and name in ("", "Unnamed: 0"):
            notes.append("The first column has no name, so it is left out as an index.")
        elif column != target and (name or any(row.cells[column] for row in rows)):
            kept.append(column)
    if not kept:
        raise BadInput("it has no feature columns")

    features = _numbers(rows, {column: names[column] for column in kept}, delimiter)
    columns = [names[column] for column in kept]
    constant = [
        name for name, values in zip(columns, features.T, strict=True) if not np.ptp(values)
    ]
    if constant:
        notes.append(f"Constant columns carry no information: {', '.join(constant)}.")
    labels, classes = (None, []) if target is None else _classes(rows, target, names[target])
    return Table(columns, features, labels, classes, notes)


def _split(text: str) -> tuple[str, list[Row]]:
    """Commas are tried last, since they may also be decimal marks."""
    for delimiter in "\t;,":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        rows = [Row(reader.line_num, [_tidy(cell) for cell in cells]) for cells in reader]
        rows = [row for row in rows if any(row.cells)]
        if 2 * sum(len(row.cells) > 1 for row in rows) > len(rows):
            return delimiter, rows
    raise BadInput("it has no rows of two or more columns, separated by comma, semicolon or tab")


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).replace("−", "-").strip()


def _without_titles(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """A title is a leading row of text that fills at most half of the usual cells."""
    usual = Counter(sum(map(bool, row.cells)) for row in rows).most_common(1)[0][0]
    for start, row in enumerate(rows):
        filled = [cell for cell in row.cells if cell]
        if 2 * len(filled) > usual or all(map(NUMBER.fullmatch, filled)):
            return rows[start:], [
                f"Row {each.line} is left out as a title." for each in rows[:start]
            ]
    return rows, []


def _header(rows: list[Row], label: str | None) -> tuple[list[str], int | None, list[Row]]:
    """The columns' names, the label's position among them, and the rows of data."""
    first = rows[0].cells
    width = max(column for column, cell in enumerate(first) if cell) + 1
    wanted = _tidy(label or "").casefold()
    matches = [column for column, cell in enumerate(first) if wanted and cell.casefold() == wanted]

    def is_text(cell: str) -> bool:
        return cell.casefold() not in MISSING and not NUMBER.fullmatch(cell)

    # A header has words where the row below has numbers, or is pandas' 0, 1, 2, …
    below = rows[1].cells if len(rows) > 1 else []
    numeric = [above for above, cell in zip(first, below, strict=False) if NUMBER.fullmatch(cell)]
    counting = width > 2 and first[:width] == [str(column) for column in range(width)]
    named = bool(matches) and is_text(wanted)
    has_header = named or counting or 2 * sum(map(is_text, numeric)) > len(numeric)
    if has_header:
        names, rows = first[:width], rows[1:]
    else:
        width = max(width, *(column + 1 for column, cell in enumerate(below) if cell), 0)
        names, matches = [str(column + 1) for column in range(width)], []

    if len(matches) > 1:
        raise BadInput(f"{len(matches)} columns are named {label!r}")
    if label is None or matches:
        return names, matches[0] if matches else None, rows
    if wanted.isdecimal() and 1 <= int(wanted) <= width:
        return names, int(wanted) - 1, rows
    known = f"the columns are {', '.join(names)}" if has_header else "there is no header"
    raise BadInput(f"no column is named {label!r}: {known}; a number from 1 to {width} works too")


def _numbers(rows: list[Row], names: dict[int, str], delimiter: str) -> np.ndarray:
    cells = [(row.line, name, row.cells[column]) for row in rows for column, name in names.items()]

    def refuse(found: list[tuple[int, str, str]], fault: str) -> None:
        if found:
            line, name, cell = found[0]
            more = f" (and {len(found) - 1:,} more cells)" if len(found) > 1 else ""
            raise BadInput(f"row {line}, column {name!r}: {cell[:40]!r} {fault}{more}")

    refuse([each for each in cells if each[2].casefold() in MISSING], "is a missing value")
    refuse([each for each in cells if not NUMBER.fullmatch(each[2])], "is not a plain number")
    commas, points = ([each for each in cells if mark in each[2]] for mark in ",.")
    if commas and points:
        refuse(min(commas, points, key=len), "has another decimal mark than the other numbers")
    if delimiter != ";" and all(THOUSANDS.fullmatch(each[2]) for each in commas):
        refuse(commas, "may have a decimal comma or a thousands separator; write it without")

    values = [float(cell.replace(",", ".")) for _, _, cell in cells]
    refuse(
        [each for each, value in zip(cells, values, strict=True) if math.isinf(value)],
        "is too large",
    )
    return np.array(values).reshape(len(rows), -1)


def _classes(rows: list[Row], column: int, name: str) -> tuple[np.ndarray, list[str]]:
    """Classes in sorted order. Letter case, and 1 against 1.0, make no difference."""
    cells = [row.cells[column] for row in rows]
    for row, cell in zip(rows, cells, strict=True):
        if cell.casefold() in MISSING - {"-"}:
            raise BadInput(
                f"row {row.line}, column {name!r}: the label {cell!r} is a missing value"
            )
    numeric = all(map(NUMBER.fullmatch, cells))
    keys = np.array(
        [float(cell.replace(",", ".")) if numeric else cell.casefold() for cell in cells]
    )
    _, examples, labels = np.unique(keys, return_index=True, return_inverse=True)
    return labels, [cells[example] for example in examples]
