"""Table 2 as a picture, with each nonlinearity drawn above its column."""

import pandas as pd
from matplotlib.figure import Figure

from replication.plots.style import BLUE, GREY, Inches, as_text, panels


def four_digits(value: float) -> str:
    """1.211, 0.002349, 9860, 4.755e17."""
    mantissa, _, exponent = f"{value:#.4g}".partition("e")
    return mantissa.rstrip(".") + (f"e{int(exponent)}" if exponent else "")


def table_with_curves(
    table: pd.DataFrame, curves: pd.DataFrame, size: Inches | None = None
) -> Figure:
    """Cells that are text, as the published ones are, are grey."""
    size = size or (max(6, 2.6 + 0.98 * table.shape[1]), 1.3 + 0.26 * len(table))
    figure, (pictures, numbers) = panels(2, table.shape[1], size, height_ratios=[3.6, len(table)])
    for name, picture, column in zip(table, pictures, numbers, strict=True):
        picture.axhline(0, color=GREY, lw=0.5)
        picture.axvline(0, color=GREY, lw=0.5)
        picture.plot(curves[name], color=BLUE)
        picture.set(title=as_text(name), xticks=[-2, 0, 2])
        picture.locator_params(axis="y", nbins=3)
        picture.tick_params(labelsize=6.5, length=2, pad=1)
        for row, value in enumerate(table[name]):
            text, colour = (
                (value, GREY) if isinstance(value, str) else (four_digits(value), "black")
            )
            column.text(0.5, row, text, ha="center", va="center", color=colour)
        column.set(xticks=[], yticks=[], ylim=(len(table) - 0.5, -0.5), frame_on=False)
    pictures[0].set_ylabel("τ(s)")
    labels = [
        label.replace("NLC_τ", r"NLC$_\tau$").replace("^48", "$^{48}$") for label in table.index
    ]
    numbers[0].set_yticks(range(len(table)), labels)
    numbers[0].tick_params(length=0, labelsize=9)
    numbers[0].grid(False)
    return figure
