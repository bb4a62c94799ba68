"""Table 1's discs and Figure 6: a network's function, drawn on a sphere of inputs (appendix C.1).

A disc is a Lambert azimuthal projection of the whole sphere, centred on (1, 1, 1)/√3. It keeps
areas, so the pixels are a uniform sample, and batchnorm takes its statistics over all of them.
"""

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from replication.config.settings import Size
from replication.networks.architecture import Architecture
from replication.networks.mlp import MLP
from replication.numerics import generator
from replication.probing.nlc import measure_nonlinearity
from replication.studies.nlc.fixed_width import PAPER_WIDTH, WIDTH
from replication.studies.nlc.relu_depth import architectures
from replication.studies.run import Run

PIXELS = Size(256, standard=160, quick=128, smoke=32)  # across a disc
# The disc's rightward, upward and central directions.
AXES = F.normalize(torch.tensor([[-1.0, 1, 0], [-1, -1, 2], [1, 1, 1]], dtype=torch.float64))


def disc(pixels: int) -> tuple[pd.DataFrame, Tensor]:
    """The `row` and `column` of each pixel in the disc, and its point (n, 3) on the sphere."""
    rows, columns = np.indices((pixels, pixels)).reshape(2, -1)
    x, y = torch.from_numpy(np.stack([columns, pixels - 1 - rows]) + 0.5) * 4 / pixels - 2
    squared_radius = x**2 + y**2
    inside, shrink = squared_radius < 4, (1 - squared_radius / 4).sqrt()
    points = torch.stack([shrink * x, shrink * y, 1 - squared_radius / 2], dim=1) @ AXES
    return pd.DataFrame({"row": rows, "column": columns})[inside.numpy()], points[inside]


def _network(architecture: Architecture, seed: int, width: int) -> tuple[MLP, np.random.Generator]:
    rng = generator(seed, "sphere", architecture.normalisation, architecture.depth)
    return MLP(architecture, architecture.widths(width, width, 3), rng), rng


@torch.no_grad()
def output_directions(
    architecture: Architecture, points: Tensor, seed: int, width: int = PAPER_WIDTH
) -> Tensor:
    """f(a·x¹ + b·x² + c·x³) as a unit vector (n, 3), for each point (a, b, c)."""
    network, rng = _network(architecture, seed, width)
    return F.normalize(network(points @ torch.from_numpy(rng.standard_normal((3, width)))))


def colours(directions: Tensor, heighten: bool = False) -> list[str]:
    """RGB = (1 + direction)/2, so that the largest output is the strongest channel.

    To `heighten` the contrast is to stretch each channel over its own range.
    """
    low, high = directions.aminmax(dim=0) if heighten else (-1, 1)
    levels = (255 * (directions - low) / (high - low)).nan_to_num().round().byte()
    return [f"#{bytes(rgb).hex()}" for rgb in levels.tolist()]


def results(run: Run) -> pd.DataFrame:
    """A row for each pixel, with a column of colours for each disc of Table 1."""
    frame, points = disc(PIXELS(run))
    for name, architecture in architectures(run):
        title = f"{name}, L = {architecture.depth}"
        directions = output_directions(architecture, points, run.seed, WIDTH(run))
        frame[title] = colours(directions)
    frame[f"{title}, contrast heightened"] = colours(directions, heighten=True)
    return frame


def nlcs(run: Run, count: int = 1000) -> pd.Series:
    """The NLC of each disc's own network on Gaussian inputs, under the title of its column."""
    found = {}
    for name, architecture in architectures(run):
        network, rng = _network(architecture, run.seed, WIDTH(run))
        inputs = torch.from_numpy(rng.standard_normal((count, WIDTH(run))))
        found[f"{name}, L = {architecture.depth}"] = measure_nonlinearity(network, inputs).nlc
    return pd.Series(found)


def key(run: Run) -> pd.DataFrame:
    """Figure 6: the colour of each direction on the output sphere."""
    frame, points = disc(PIXELS(run))
    return frame.assign(colour=colours(points))


def landmarks() -> pd.DataFrame:
    """Where each output axis lies in a disc of radius 1."""
    x, y, height = AXES.numpy()
    stretch = np.sqrt(0.5 / (1 + height))
    return pd.DataFrame({"x": stretch * x, "y": stretch * y}, index=[1, 2, 3])
