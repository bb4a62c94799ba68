"""Coloured discs: Table 1's illustrations and Figure 6."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from replication.plots.style import Room, fitted, one_panel


def discs(pixels: pd.DataFrame, nlcs: pd.Series | None = None, size: Room = None) -> Figure:
    """A disc for each column of colours, with a row for each kind of network.

    `nlcs` has the NLC of each disc's network, under the title of its column.
    """
    titles = pixels.columns.drop(["row", "column"])
    figure, grid = fitted(2, 4, (9, 5.5), size, turns=True)
    for axes in grid.flat:
        axes.set_axis_off()
    for title, axes in zip(titles, [*grid[0, :3], *grid[1]], strict=True):
        draw_disc(axes, pixels, title)
        nlc = f"\nNLC {nlcs[title]:,.1f}" if nlcs is not None and title in nlcs else ""
        axes.set_title(title.replace(", contrast", ",\ncontrast") + nlc)
    return figure


def one_disc(pixels: pd.DataFrame, title: str, ax: Axes | None = None, size: Room = None) -> Figure:
    figure, axes = one_panel(ax, (3.6, 3.6), size)
    draw_disc(axes, pixels, "colour")
    axes.set_title(title)
    return figure


def colour_key(
    pixels: pd.DataFrame,
    landmarks: pd.DataFrame,
    ax: Axes | None = None,
    size: Room = None,
) -> Figure:
    figure, axes = one_panel(ax, (4.6, 4.6), size)
    draw_disc(axes, pixels, "colour")
    axes.plot(landmarks.x, landmarks.y, "o", color="black")
    for output, name in zip(landmarks.itertuples(), ("red", "green", "blue"), strict=True):
        text, place = f"output {output.Index} ({name})", (output.x, output.y + 0.05)
        axes.annotate(text, place, ha="center", va="bottom")
    axes.set_title("The output sphere, centred on (1, 1, 1)/√3")
    return figure


def draw_disc(axes: Axes, pixels: pd.DataFrame, column: str) -> None:
    side = pixels.row.max() + 1
    image = np.zeros((side, side, 4))
    image[pixels.row, pixels.column] = to_rgba_array(list(pixels[column]))
    drawn = axes.imshow(image, extent=(-1, 1, -1, 1), interpolation="none")
    drawn.set_clip_path(Circle((0, 0), 1 - 1.5 / side, transform=axes.transData))
    axes.set_axis_off()
