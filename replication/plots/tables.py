"""The paper's two tables as it prints them, with a picture above each column."""

import math
from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replication.plots.spheres import draw_disc
from replication.plots.style import BLUE, GREY, ONE_COLUMN, Inches, Room, as_text, fitted, inches

ROW_HEIGHT = 0.26  # inches
NARROW_COLUMNS = 3


def four_digits(value: float) -> str:
    """1.211, 0.002349, 9860, 4.755e17."""
    mantissa, _, exponent = f"{value:#.4g}".partition("e")
    return mantissa.rstrip(".") + (f"e{int(exponent)}" if exponent else "")


def table_with_discs(table: pd.DataFrame, pixels: pd.DataFrame, size: Room = None) -> Figure:
    """Table 1. `pixels` has a column of colours for each column of the table."""
    width = max(6, 1.8 + 1.4 * table.shape[1])
    figure, pictures = _with_pictures(table, (width, 1.9), size)
    for name, picture in zip(table, pictures, strict=True):
        draw_disc(picture, pixels, name)
        picture.set_title(name.replace(", ", "\n"))
    return figure


def table_with_curves(table: pd.DataFrame, curves: pd.DataFrame, size: Room = None) -> Figure:
    """Table 2, with each nonlinearity's curve."""
    width = max(6, 2.6 + 0.98 * table.shape[1])
    figure, pictures = _with_pictures(table, (width, 1.3), size)
    for name, picture in zip(table, pictures, strict=True):
        picture.axhline(0, color=GREY, lw=0.5)
        picture.axvline(0, color=GREY, lw=0.5)
        picture.plot(curves[name], color=BLUE)
        picture.set(title=as_text(name), xticks=[-2, 0, 2])
        picture.locator_params(axis="y", nbins=3)
        picture.tick_params(labelsize=6, length=2, pad=1)
    pictures[0].set_ylabel("τ(s)")
    return figure


def _with_pictures(table: pd.DataFrame, header: Inches, size: Room) -> tuple[Figure, list[Axes]]:
    """The table's numbers, and empty axes above each column, which usually fill `header` inches.

    A narrow table goes on below, a few columns at a time.
    """
    count = table.shape[1]
    across = min(count, NARROW_COLUMNS) if inches(size, header)[0] < ONE_COLUMN else count
    parts, numbers = math.ceil(count / across), ROW_HEIGHT * len(table)
    usual = header[0], parts * (header[1] + numbers) * (0.8 if parts > 1 else 1)
    heights = [0.74 * header[1], numbers] * parts  # the rest of the header is its titles
    figure, grid = fitted(2 * parts, across, usual, size, height_ratios=heights)
    for part, row in enumerate(grid[1::2]):
        _numbers(row, table.iloc[:, part * across : (part + 1) * across])
    for spare in (*grid[::2].flat[count:], *grid[1::2].flat[count:]):
        spare.remove()
    return figure, list(grid[::2].flat[:count])


def _numbers(columns: Sequence[Axes], table: pd.DataFrame) -> None:
    """Cells that are text, as the published ones are, are grey."""
    for name, column in zip(table, columns, strict=False):
        for row, value in enumerate(table[name]):
            text, colour = (
                (value, GREY) if isinstance(value, str) else (four_digits(value), "black")
            )
            column.text(0.5, row, text, ha="center", va="center", color=colour)
        column.set(xticks=[], yticks=[], ylim=(len(table) - 0.5, -0.5), frame_on=False)
    columns[0].set_yticks(range(len(table)), [*map(_row_label, table.index)])
    columns[0].tick_params(length=0, labelsize="medium")
    columns[0].grid(False)


def _row_label(name: str) -> str:
    """A published row stands below ours, so it need not repeat that row's name."""
    if name.endswith("(published)"):
        return "published"
    return name.replace("NLC_τ", r"NLC$_\tau$").replace("^48", "$^{48}$")
