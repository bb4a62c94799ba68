"""Appendix B: how many principal components hold 99% of an image data set's variance."""

import pandas as pd
import torch

from replication.config.settings import Size
from replication.datasets.classification import UnprojectedSubset
from replication.datasets.dataset import Dataset, Sizes
from replication.datasets.preprocessing import principal_dimensions
from replication.execution.tasks import Result, Task
from replication.studies.run import Run

IMAGES = Size(
    {"mnist": Sizes(60_000, 0, 10_000), "cifar10": Sizes(50_000, 0, 10_000)},
    quick={"mnist": Sizes(60_000, 0, 10_000), "cifar10": Sizes(3000)},
    smoke={"mnist": Sizes(100), "cifar10": Sizes(100)},
)

VERSION = 1
PIXELS = {"mnist": 784, "cifar10": 3072}
FRACTIONS = (0.25, 0.5, 1.0)  # of the images, to show how the count depends on their number


def count_dimensions(data: Dataset, device: torch.device) -> Result:
    train, test = data.train.inputs, data.test.inputs
    images = torch.empty(len(train) + len(test), train.shape[1], dtype=torch.float64)
    images[: len(train)], images[len(train) :] = train, test
    rows = []
    for fraction in FRACTIONS:
        part = images[: int(fraction * len(images))]
        images -= part.mean(0)  # in place, since the images fill half a gigabyte or more
        dimensions = principal_dimensions(part)
        rows.append({"images": len(part), "dimensions": dimensions})
    return {"rows": rows}


def tasks(run: Run) -> list[Task]:
    return [
        Task(
            "principal_dimensions",
            VERSION,
            count_dimensions,
            {},
            sources={"data": UnprojectedSubset(name, *sizes, seed=run.seed)},
            labels={"dataset": name},
            flops=2 * sum(FRACTIONS) * sum(sizes) * PIXELS[name] ** 2,
        )
        for name, sizes in IMAGES(run).items()
    ]


def results(run: Run) -> pd.DataFrame:
    """A row for each dataset and number of images, with its dimensions."""
    return run.compute(tasks(run), __name__)
