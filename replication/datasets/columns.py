"""Columns of cells as features or as labels, or else the first cell that is at fault."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from replication.datasets.cells import Sheet, tidy
from replication.errors import BadInput

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
THOUSANDS = r"^[+−-]?[1-9]\d{0,2}[.,]\d{3}$"
TRUTH = {"false": 0.0, "true": 1.0}
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?", "-"}
ALSO_NAMES = {"na", "null", "-"}  # North America, the null class, the opposite of +


class Column(NamedTuple):
    name: str
    cells: pa.ChunkedArray

    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The different cells in the order of first use, and each row's position among them."""
        encoded = self.cells.combine_chunks().dictionary_encode()
        return list(map(tidy, encoded.dictionary.to_pylist())), encoded.indices.to_numpy()

    def where(self, test: Callable[[str], bool]) -> np.ndarray:
        cells, positions = self.distinct()
        return np.array(list(map(test, cells)))[positions]

    def holds(self, mark: str) -> np.ndarray:
        return pc.match_substring(self.cells, mark).to_numpy()


def number(cell: str) -> float:
    """The value of a number, with either decimal mark, or of True or False. Otherwise NaN."""
    if NUMBER.fullmatch(cell):
        return float(cell.replace(",", "."))
    return TRUTH.get(cell.casefold(), math.nan)


def is_number(cell: str) -> bool:
    return not math.isnan(number(cell))


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def as_features(sheet: Sheet, columns: list[Column]) -> np.ndarray:
    """(rows, columns) of finite numbers."""
    features = np.empty((len(columns[0].cells), len(columns)), order="F")
    unread, with_commas = [], []
    for position, column in enumerate(columns):
        if (values := _plain_numbers(column.cells)) is None:
            values = _other_numbers(column)
            with_commas += [column] if column.holds(",").any() else []
        if not np.isfinite(values).all():
            unread.append(column)
        features[:, position] = values

    if unread:
        _refuse_unread(sheet, unread)
    if with_commas:
        _refuse_unclear_marks(sheet, columns, with_commas)
    elif pa.types.is_string(columns[0].cells.type):
        _refuse_unclear_points(sheet, columns)
    return features


def as_labels(sheet: Sheet, column: Column) -> tuple[np.ndarray, list[str]]:
    """Positions among the sorted classes. Letter case, and 1 against 1.0, make no difference."""
    cells, positions = column.distinct()
    numeric = all(is_number(cell) or is_missing(cell) for cell in cells)
    missing = MISSING if numeric else MISSING - ALSO_NAMES
    for position, cell in enumerate(cells):
        if cell.casefold() in missing:
            line = sheet.line_of(int(np.argmax(positions == position)))
            raise BadInput(
                f"row {line}, column {column.name!r}: the label {cell!r} is a missing value"
            )
    keys = np.array([number(cell) if numeric else _class_key(cell) for cell in cells])
    _, examples, classes = np.unique(keys, return_index=True, return_inverse=True)
    return classes[positions], [cells[example] for example in examples]


def _class_key(name: str) -> str:
    """The same for `Cat`, full-width letters, and the `cat.` of UCI's files."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def _plain_numbers(cells: pa.ChunkedArray) -> np.ndarray | None:
    """Arrow reads the usual numbers quickly, and to the bit as Python does."""
    try:
        return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _other_numbers(column: Column) -> np.ndarray:
    if (values := _plain_numbers(pc.replace_substring(column.cells, ",", "."))) is not None:
        return values
    distinct, positions = column.distinct()
    return np.array(list(map(number, distinct)))[positions]


def _refuse_unread(sheet: Sheet, columns: list[Column]) -> None:
    def where(test: Callable[[str], bool]) -> list[np.ndarray]:
        return [column.where(test) for column in columns]

    missing = where(is_missing)
    text = where(lambda cell: not is_number(cell) and not is_missing(cell))
    # A column that is no feature at all is to be left out, whatever its other faults.
    useless = [
        column.name
        for column, gaps, words in zip(columns, missing, text, strict=True)
        if np.mean(gaps | words) > 0.5
    ]
    advice = f"; leave columns out with --drop {','.join(useless[:20])!r}" if useless else ""
    _refuse(sheet, columns, missing, "is a missing value", advice)
    _refuse(sheet, columns, text, "is not a plain number", advice or "; --drop leaves a column out")
    _refuse(sheet, columns, where(lambda cell: math.isinf(number(cell))), "is too large")


def _refuse_unclear_marks(sheet: Sheet, columns: list[Column], with_commas: list[Column]) -> None:
    def count(marked: Iterable[np.ndarray]) -> int:
        return sum(int(each.sum()) for each in marked)

    points = [column.holds(".") for column in columns]
    if count(points):
        commas = [column.holds(",") for column in columns]
        rarer = min(commas, points, key=count)
        _refuse(sheet, columns, rarer, "has another decimal mark than the other numbers")
    if sheet.delimiter != ";" and all(_may_be_thousands(each, ",") for each in with_commas):
        fault = "may have a decimal comma or a thousands separator; write it without"
        _refuse(sheet, with_commas, [column.holds(",") for column in with_commas], fault)


def _refuse_unclear_points(sheet: Sheet, columns: list[Column]) -> None:
    """1.200 may mean 1,200 in the countries that write semicolons, and anywhere beside a 950."""
    with_points = []
    for column in columns:
        if column.holds(".").any():
            if not _may_be_thousands(column, "."):
                return  # which shows that this file's points are decimal points
            with_points.append(column)
    # A program that writes 950 without decimals would not pad 1.2 with zeros.
    padded = (
        each.where(lambda cell: "." in cell and cell.endswith("0")).any()
        for each in with_points
        if not each.holds(".").all()
    )
    if with_points and (sheet.delimiter == ";" or any(padded)):
        fault = "may have a decimal point or a thousands separator"
        advice = "; write it without the separator, or with a fourth decimal"
        _refuse(sheet, with_points, [each.holds(".") for each in with_points], fault, advice)


def _may_be_thousands(column: Column, mark: str) -> bool:
    cells = column.cells.filter(column.holds(mark))
    return pc.all(pc.match_substring_regex(cells, THOUSANDS)).as_py()


def _refuse(
    sheet: Sheet, columns: list[Column], marked: list[np.ndarray], fault: str, advice: str = ""
) -> None:
    """Name the first of the `marked` cells, if there is one."""
    faults = np.column_stack(marked)
    if count := int(faults.sum()):
        row, position = divmod(int(faults.argmax()), len(columns))
        name, cells = columns[position]
        place, cell = f"row {sheet.line_of(row)}, column {name!r}", tidy(cells[row].as_py())
        more = f" (and {count - 1:,} more cells)" if count > 1 else ""
        raise BadInput(f"{place}: {cell[:40]!r} {fault}{more}{advice}")
