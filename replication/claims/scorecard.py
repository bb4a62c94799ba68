"""Every claim with its verdict."""

from dataclasses import asdict, dataclass
from itertools import chain

import pandas as pd

from replication.claims import (
    affinity_explanations,
    affinity_functions,
    affinity_signatures,
    affinity_zoo,
    nlc_explanations,
    nlc_tables,
    nlc_trained,
    nlc_untrained,
)
from replication.claims.report import markdown as markdown  # notebooks take these two from here
from replication.claims.report import totals as totals
from replication.claims.verdicts import Claim, Verdict

COLUMNS = ["id", "document", "claim", "published", "measured", "verdict", "note"]
DOCUMENTS = {"nlc": "Philipp and Carbonell (2018)", "affinity": "Bouniot et al. (2023)"}
OUTCOMES = ["trained", "at chance", "diverged", "unresolved"]


@dataclass(frozen=True)
class Measurements:
    """The studies' tables. `adam` and `diluted` are paired with their originals."""

    table1: pd.DataFrame
    table2: pd.DataFrame
    analytic: pd.DataFrame
    sampler: pd.DataFrame
    principal_dimensions: pd.DataFrame
    region: pd.DataFrame
    transfer: pd.DataFrame
    layerwise: pd.DataFrame
    confounders: pd.DataFrame
    sampled: pd.DataFrame
    high_bias: pd.DataFrame
    high_bias_float64: pd.DataFrame
    adam: pd.DataFrame
    diluted: pd.DataFrame
    follow_ups: dict[str, pd.DataFrame]

    theorems: pd.DataFrame
    polynomials: pd.DataFrame
    relu_domains: pd.DataFrame
    activation_maps: pd.DataFrame
    pooling: pd.DataFrame
    shrinkage: pd.DataFrame
    batch_sizes: pd.DataFrame
    trainings: pd.DataFrame
    imagenet_zoo: pd.DataFrame
    small_zoo: pd.DataFrame
    deviations: pd.DataFrame


def judge(m: Measurements) -> pd.DataFrame:
    """A row for each claim of both documents."""
    claims = _explained(_nlc_claims(m) + _affinity_claims(m), m)
    frame = pd.DataFrame([asdict(claim) for claim in claims])
    documents = frame.id.str.partition("_")[0].map(DOCUMENTS)
    return frame.assign(document=documents, verdict=frame.verdict.map(str))[COLUMNS]


def _nlc_claims(m: Measurements) -> list[Claim]:
    """The paper's findings first, then its printed numbers."""
    # These two hold only the networks that an earlier result chose, and so may be empty.
    in_float64 = nlc_trained.excessive_bias(m.high_bias_float64, "float64")
    dilution = nlc_trained.dilution_helps(m.diluted)
    return [
        *nlc_untrained.informative_region(m.region),
        *nlc_trained.predicts_error(m.sampled),
        *nlc_trained.best_nlc(m.sampled),
        *nlc_trained.excessive_bias(m.high_bias),
        *(claim.resting_on(m.high_bias) for claim in in_float64),
        *nlc_trained.skip_connections(m.sampled),
        *nlc_trained.stable_in_training(m.sampled),
        *nlc_trained.adam_changes_nothing(m.adam),
        *(claim.resting_on(m.high_bias) for claim in dilution),
        *nlc_trained.depth_shows_no_pattern(m.sampled),
        *nlc_untrained.data_independence(m.transfer),
        *nlc_untrained.confounders(m.confounders),
        *nlc_untrained.steady_growth(m.layerwise),
        *nlc_untrained.plain_relu_depth(m.confounders),
        *nlc_tables.linear_error_tracks_nlc(m.analytic),
        *nlc_tables.sampler(m.sampler),
        *nlc_tables.principal_dimensions(m.principal_dimensions),
        *nlc_tables.table1(m.table1),
        *nlc_tables.table2_analytic(m.analytic),
        *nlc_tables.table2_networks(m.table2),
    ]


def _affinity_claims(m: Measurements) -> list[Claim]:
    """In the order of the slides."""
    return [
        *affinity_functions.theorems(m.theorems),
        *affinity_functions.polynomials(m.polynomials),
        *affinity_functions.relu_domains(m.relu_domains),
        *affinity_functions.activation_maps(m.activation_maps),
        *affinity_functions.pooling(m.pooling),
        *affinity_functions.shrinkage(m.shrinkage),
        *affinity_signatures.batch_size(m.batch_sizes),
        *affinity_signatures.weights(m.trainings),
        *affinity_signatures.shaking(m.imagenet_zoo),
        *affinity_signatures.vits_are_less_linear(m.imagenet_zoo),
        *affinity_signatures.one_activation_a_block(m.imagenet_zoo),
        *affinity_signatures.datasets(m.deviations),
        *affinity_zoo.judge(m.imagenet_zoo, m.small_zoo),
    ]


def _explained(claims: list[Claim], m: Measurements) -> list[Claim]:
    notes = [
        nlc_explanations.from_region(m.region),
        nlc_explanations.from_transfer(m.transfer),
        nlc_explanations.from_analytic(m.analytic),
        nlc_explanations.from_sampled(m.sampled),
        nlc_explanations.from_high_bias(m.high_bias, "float32"),
        nlc_explanations.from_high_bias(m.high_bias_float64, "float64"),
        nlc_explanations.from_training_change(m.sampled, m.follow_ups.get("full size")),
        affinity_explanations.from_maps(m.activation_maps),
        affinity_explanations.from_pooling(m.pooling),
        affinity_explanations.from_signatures(m.imagenet_zoo),
    ]
    if m.follow_ups:
        notes.append(nlc_explanations.from_fewer_inputs(m.follow_ups["fewer inputs"]))
        notes.append(
            nlc_explanations.from_many_initialisations(m.follow_ups["many initialisations"])
        )

    by_id = {claim.id: claim for claim in claims}
    for id, note in chain(*notes):
        if by_id[id].verdict in (Verdict.DIFFERS, Verdict.INCONCLUSIVE):
            by_id[id] = by_id[id].noting(note)
    return list(by_id.values())


def census(m: Measurements) -> pd.DataFrame:
    """What became of every network that was trained."""
    networks = pd.concat([m.sampled, m.high_bias, m.high_bias_float64, m.adam, m.diluted])
    rows = [
        {
            "variant": variant,
            "data": data,
            "networks": len(group),
            **{outcome: int((group.outcome == outcome).sum()) for outcome in OUTCOMES},
            "runs": group.runs.sum(),
            "diverged runs": group.diverged_runs.sum(),
            "trained, best step at an end": int(group.best_step_at_end[~group.at_chance].sum()),
        }
        for (variant, data), group in networks.groupby(["variant", "data"], sort=False)
    ]
    return pd.DataFrame(rows)
