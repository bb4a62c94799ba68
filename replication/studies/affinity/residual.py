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
    """The small zoo's deepest ResNet, and the same task without the skips."""
    resnets = [each for each in small_zoo.tasks(run) if each.labels["family"] == "ResNet"]
    residual = max(resnets, key=lambda each: each.settings["model"].blocks)
    model = residual.settings["model"]
    settings = residual.settings | {"model": WithoutSkips(model.family, model.blocks)}
    return [
        replace(residual, labels=residual.labels | {"skips": True}),
        replace(residual, settings=settings, labels=residual.labels | {"skips": False}),
    ]


def results(run: Run) -> pd.DataFrame:
    """A row for each `state`, batch, convention and call, with and without `skips`."""
    return run.compute(tasks(run), __name__)
