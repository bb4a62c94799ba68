"""Every one of the paper's architectures that any study trained, and Rule 2 on all of them."""

from dataclasses import replace

import pandas as pd

from replication import studies
from replication.claims.nlc_variants import rule2
from replication.claims.verdicts import Claim, rule
from replication.studies.nlc import trained, training
from replication.studies.run import Run

ROUGH_DBC = 1000  # the paper's 300, taken to be right within a factor of about 3
# Two samples may share a search. These columns tell any two searches apart.
SEARCH = ["dataset", "training_examples", "number", "parameters", "nlc", "step_size"]


def every_network(run: Run) -> pd.DataFrame:
    """The columns of `training.results`. A search that two samples share is in both."""
    larger = (trained.HIGH_BIAS, trained.SGD, trained.ADAM, trained.DILUTED)
    return pd.concat(
        [
            trained.every_sample(run),
            *(training.results(run, name) for name in training.VARIANTS if name != "sampled"),
            *(trained.larger(run, sample) for sample in larger),
            studies.collapse.results(run).query("variant == 'screened'"),
            studies.deep_relu.results(run),
            trained.larger(run, trained.FULL_SIZE_DEEP_RELU),
            studies.scale.results(run).query("variant == 'resized'"),
            studies.draws.results(run).query("repeat > 0").assign(variant="other initialisations"),
            studies.follow_ups.both_sizes(run).query("variant == 'full size'"),
        ],
        ignore_index=True,
    ).drop(columns="budget")


@rule(every_network)
def rule2_roughly(networks: pd.DataFrame) -> list[Claim]:
    """The paper reads its 300 off one plot. This asks whether there is a limit near it."""
    # One exception decides, so several initialisations of one architecture may all count.
    networks = networks[~networks.variant.str.endswith("float64")].drop(columns="repeat")
    adam, claims = networks.variant.str.startswith("Adam"), []
    for optimiser, chosen in (("SGD", ~adam), ("Adam", adam)):
        rows = networks[chosen].drop_duplicates(SEARCH)
        claim = rule2(f"nlc_rule2_{optimiser.lower()}", rows, ROUGH_DBC)
        biased = rows[~(rows.dbc <= training.EXCESSIVE_DBC)]
        claim = claim.noting(
            claim.measured
            and f"Above the paper's {training.EXCESSIVE_DBC}, {(~biased.at_chance).sum()} of "
            f"{len(biased)} networks learn. The bound of {ROUGH_DBC:,} was chosen with part of the "
            "results known."
        )
        text, scale = f"{claim.claim} by {optimiser}", f"{len(rows):,} networks, of every sample"
        claims.append(replace(claim, claim=text, scale=scale).resting_on(rows, networks))
    return claims
