"""The samples of trained networks, declared once.

A figure, the verdicts under it and the scorecard's first page all take `largest(run)`. The smaller
samples show whether size matters, and serve to tune the NLC's rivals.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd

from replication.config.settings import Size
from replication.datasets.classification import Subset
from replication.execution.tasks import Task
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.store.keys import source_name
from replication.studies.nlc import searching, training
from replication.studies.nlc.sample import ALL_DATASETS, SPLITS, paper_datasets
from replication.studies.run import Run

WHOLE = SPLITS.at["paper"]
VERY_DEEP = Architecture(100, Activation("ReLU"))  # the paper names no depth; its deepest has 49


@dataclass(frozen=True)
class Sample:
    """So many architectures of each data set, from the `first` of the sampler's stream onwards.

    Its networks have the run's size, data and optimiser, unless it names `parameters`,
    `whole_data` or an `optimiser`. `edit` changes each architecture, and keeps its seed.
    """

    variant: str
    counts: Size[dict[str, int]]
    parameters: int = 0
    whole_data: bool = False
    first: int = 0
    optimiser: str = ""
    edit: Callable[[Architecture], Architecture] = lambda architecture: architecture

    def numbers(self, run: Run, dataset: str) -> list[int]:
        return [self.first + place for place in range(self.counts(run).get(dataset, 0))]

    def searches(self, run: Run, datasets: tuple[str, ...] = ALL_DATASETS) -> list[Task]:
        """Those of `datasets` that the run's settings leave in."""
        return [
            self.search(run, name, number)
            for name in paper_datasets(run)
            if name in datasets
            for number in self.numbers(run, name)
        ]

    def search(self, run: Run, dataset: str, number: int) -> Task:
        original = training.task(run, dataset, number)
        search = searching.varied(
            original,
            self.variant,
            architecture=self.edit(original.settings["architecture"]),
            parameters=self.parameters or original.settings["parameters"],
            optimiser=self.optimiser or original.settings["optimiser"],
        )
        if not self.whole_data:
            return search
        data = _whole(run, dataset)
        flops = search.flops * data.train / search.labels["training_examples"]
        labels = search.labels | {"training_examples": data.train}
        return replace(search, sources={"data": data}, labels=labels, flops=flops)

    def finished(self, run: Run, datasets: tuple[str, ...] = ALL_DATASETS) -> list[Task]:
        """Each data set's searches up to the first that is not finished, which is a fair sample."""
        found = []
        for name in datasets:
            # To look for a record of data that the manifest lacks, the run would have to load it.
            unknown = self.whole_data and source_name(_whole(run, name)) not in run.sources.manifest
            searches = self.searches(run, (name,))
            if searches and (run.profile.name == "paper" or not unknown):
                done = enumerate(search for search, _ in run.finished(searches))
                found += [search for place, search in done if search is searches[place]]
        return found

    def if_whole(self, run: Run, dataset: str) -> list[Task]:
        """The searches of one data set if all of them are finished, and otherwise none."""
        finished = self.finished(run, (dataset,))
        return finished if len(finished) == len(self.numbers(run, dataset)) else []

    def tasks(self, run: Run) -> list[Task]:
        """For a sample that takes hours. The profile `paper` starts it, and the others read it."""
        return self.searches(run) if run.profile.name == "paper" else self.finished(run)


class HighNlcSample(Sample):
    """Only the architectures whose NLC on the whole data is high enough to dilute."""

    def numbers(self, run: Run, dataset: str) -> list[int]:
        originals = WHOLE_DATA.if_whole(run, dataset) if dataset in self.counts(run) else []
        chosen = training.finished_above(run, originals, "nlc", training.DILUTED_ABOVE_NLC)
        return [each.labels["number"] for each in chosen]


def _whole(run: Run, dataset: str) -> Subset:
    return Subset(dataset, *WHOLE[dataset], seed=run.seed)


NEW_COUNTS = Size(
    dict.fromkeys(ALL_DATASETS, 100),
    standard={"mnist": 20, "waveform": 50, "cifar10": 30},
    quick={"waveform": 6, "cifar10": 2},
    smoke={"waveform": 1, "cifar10": 1},
)
DEEP_COUNTS = Size({"waveform": 12}, quick={"waveform": 5}, smoke={"waveform": 2})
ALL_WAVEFORM, ALL_CIFAR10 = Size({"waveform": 250}), Size({"cifar10": 250})

FIRST = Sample("sampled", training.ARCHITECTURES)
NEW = Sample("new", NEW_COUNTS, first=10_000)  # so far along that FIRST never reaches it
DEEP_RELU = Sample("deep ReLU", DEEP_COUNTS, edit=lambda _: VERY_DEEP)

# The rest take hours, so only the profile `paper` starts their searches.
FULL_SIZE = Sample("full size", ALL_WAVEFORM, parameters=1_000_000)
WHOLE_DATA = Sample("whole data", Size({"mnist": 250, "cifar10": 250}), 50_000, whole_data=True)
HIGH_BIAS = replace(
    WHOLE_DATA,
    variant="high bias, whole data",
    counts=ALL_CIFAR10,
    edit=Architecture.with_high_bias,
)
DILUTED = HighNlcSample(
    "diluted, whole data", ALL_CIFAR10, 50_000, whole_data=True, edit=Architecture.diluted
)
SGD = Sample("SGD, all architectures", ALL_WAVEFORM, 50_000, optimiser="SGD")
ADAM = Sample("Adam, all architectures", ALL_WAVEFORM, 50_000, optimiser="Adam")
FULL_SIZE_DEEP_RELU = replace(
    DEEP_RELU, variant="deep ReLU, full size", parameters=FULL_SIZE.parameters
)

# The architectures as they are sampled, from the largest sample to the smallest.
SAMPLES = {"full size": FULL_SIZE, "whole data": WHOLE_DATA, "first": FIRST, "new": NEW}


def _reads_larger(run: Run) -> bool:
    """A changed experiment has only its own networks, and so has the profile `paper`."""
    return not (run.profile.name == "paper" or run.changes_to(training.__name__))


def largest_searches(run: Run) -> list[Task]:
    """The searches of the largest whole sample of each data set."""
    own = training.tasks(run, "sampled")
    if not _reads_larger(run):
        return own
    return [
        search
        for name in paper_datasets(run)
        for search in FULL_SIZE.if_whole(run, name)
        or WHOLE_DATA.if_whole(run, name)
        or [each for each in own if each.labels["dataset"] == name]
    ]


def largest(run: Run) -> pd.DataFrame:
    """The columns of `training.results`, for the largest whole sample of each data set."""
    if not _reads_larger(run):
        return training.results(run)
    return training.searched(run, largest_searches(run), __name__)


def larger(run: Run, sample: Sample) -> pd.DataFrame | None:
    """The same columns for a `sample` of one data set, if it is whole and the run reads it."""
    (dataset,) = sample.counts(run)
    searches = sample.if_whole(run, dataset) if _reads_larger(run) else []
    return training.searched(run, searches, __name__) if searches else None


def high_bias(run: Run) -> pd.DataFrame:
    """Figure 3B's largest whole sample."""
    networks = larger(run, HIGH_BIAS)
    return training.high_bias(run) if networks is None else networks


def with_adam(run: Run) -> pd.DataFrame:
    """Figure 3C's largest whole sample, with the columns of `training.paired`."""
    networks, originals = larger(run, ADAM), larger(run, SGD)
    if networks is None or originals is None:
        return training.with_adam(run)
    return training.beside(networks, originals)


def diluted(run: Run) -> pd.DataFrame:
    """The largest whole sample of dilutions, with the columns of `training.paired`."""
    networks = larger(run, DILUTED)
    return training.diluted(run) if networks is None else training.beside(networks, largest(run))


def every_sample(run: Run) -> pd.DataFrame:
    """The same columns for all samples that are whole, told apart by their `variant`."""
    large, first = largest(run), training.results(run)
    new = training.searched(run, NEW.searches(run), __name__)
    return pd.concat([large[large.variant != FIRST.variant], first, new], ignore_index=True)


def scale_of(variant: str) -> str:
    """Such as "whole data", for the variant "diluted, whole data"."""
    return variant.rpartition(", ")[2]


def describe(networks: pd.DataFrame) -> str:
    """For a footer, such as "370 networks, 250 of them at the paper's size"."""
    scales = {FULL_SIZE.variant: "at the paper's size", WHOLE_DATA.variant: "on the whole data set"}
    counts = networks.variant.map(scale_of).value_counts()
    parts = [f"{counts[name]} of them {words}" for name, words in scales.items() if name in counts]
    return ", ".join([f"{len(networks)} networks", *parts])
