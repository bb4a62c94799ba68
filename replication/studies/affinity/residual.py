"""The authors' causal test of shaking: one ResNet, trained with and without its skips."""

from dataclasses import dataclass, replace

import pandas as pd
from torch import Tensor, nn

from replication.execution.tasks import Task
from replication.networks.small_zoo import SmallModel
from replication.studies.affinity import small_zoo
from replication.studies.run import Run


@dataclass(frozen=True)
class WithoutSkips(SmallModel):
    """A small ResNet whose blocks add nothing. All else, the initial weights too, is the same."""

    skips: bool = False  # which tells its records from the ResNet's

    def build(self, seed: int) -> nn.Module:
        module = super().build(seed)
        for block in list(module.modules()):
            if hasattr(block, "downsample"):  # torchvision's name for the skipped path
                block.downsample = _Nothing()
        return module.eval()


class _Nothing(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.new_zeros(())


def tasks(run: Run) -> list[Task]:
    """For each seed, the small zoo's deepest ResNet, and the same without its skips."""
    blocks = max(model.blocks for model in small_zoo.ZOO(run) if model.family == "ResNet")
    twins = {True: SmallModel("ResNet", blocks), False: WithoutSkips("ResNet", blocks)}
    return [
        replace(task, labels=task.labels | {"skips": skips})
        for number in range(small_zoo.SEEDS(run))
        for skips, model in twins.items()
        for task in [small_zoo.task(run, model, number)]
    ]


def results(run: Run) -> pd.DataFrame:
    """A row for each seed `number`, `state`, batch, convention and call, with `skips` or not."""
    return run.compute(tasks(run), __name__)
