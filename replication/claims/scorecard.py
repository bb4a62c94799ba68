"""Every claim with its verdict."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial

import pandas as pd

from replication.claims import (
    affinity_explanations,
    affinity_functions,
    affinity_signatures,
    affinity_zoo,
    bridge,
    evidence,
    nlc_explanations,
    nlc_failures,
    nlc_scale,
    nlc_searches,
    nlc_tables,
    nlc_trained,
    nlc_untrained,
)
from replication.claims.report import markdown as markdown  # notebooks take these two from here
from replication.claims.report import totals as totals
from replication.claims.verdicts import Claim, Kind, Notes, Rule, Verdict

COLUMNS = ["id", "document", "claim", "published", "measured", "verdict", "note", "kind"]
DOCUMENTS = {"nlc": "Philipp and Carbonell (2018)", "affinity": "Bouniot et al. (2023)"}
OURS = "This replication"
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
    full_size: pd.DataFrame
    engines: pd.DataFrame
    by_size: pd.DataFrame
    held_out: pd.DataFrame
    overfitting: pd.DataFrame
    collapse: pd.DataFrame
    deep_relu: pd.DataFrame
    lipschitz: pd.DataFrame
    predictors: pd.DataFrame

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
    history: pd.DataFrame
    criteria: pd.DataFrame
    residual: pd.DataFrame


def judge(m: Measurements) -> pd.DataFrame:
    """A row for each claim of both documents, and for each question of our own."""
    claims = _explained(_nlc_claims(m) + _affinity_claims(m) + _own_claims(m), m)
    frame = pd.DataFrame([asdict(claim.naming_its_scale()) for claim in claims])
    documents = frame.id.str.partition("_")[0].map(DOCUMENTS)
    return frame.assign(
        document=documents.mask(frame.kind == Kind.OWN, OURS),
        verdict=frame.verdict.map(str),
        kind=frame.kind.map(str),
    )[COLUMNS]


def _nlc_claims(m: Measurements) -> list[Claim]:
    """The paper's findings first, then its printed numbers."""
    untrainable = _judged(nlc_untrained.deep_relu_is_untrainable, m.deep_relu, m)
    return [
        *nlc_untrained.informative_region(m.region),
        *nlc_trained.predicts_error(m.sampled),
        *nlc_trained.best_nlc(m.sampled),
        *_judged(nlc_trained.at_full_size, m.full_size, m),
        *nlc_trained.lower_bound(m.sampled),
        *nlc_trained.most_exceed_the_best(m.sampled),
        *nlc_failures.overfitting(m.overfitting),
        *_judged(nlc_failures.overfitting_at_full_size, m.full_size, m),
        *_judged(nlc_trained.excessive_bias, m.high_bias, m),
        *nlc_trained.skip_connections(m.sampled),
        *nlc_trained.stable_in_training(m.sampled),
        *_judged(nlc_trained.weighted_stable_in_training, m.held_out, m),
        *_judged(nlc_trained.adam_changes_nothing, m.adam, m),
        *_judged(nlc_trained.dilution_helps, m.diluted, m),
        *nlc_trained.depth_shows_no_pattern(m.sampled),
        *_judged(nlc_trained.depth_at_full_size, m.full_size, m),
        *nlc_untrained.data_independence(m.transfer),
        *nlc_untrained.confounders(m.confounders),
        *nlc_untrained.lipschitz(m.lipschitz),
        *nlc_untrained.steady_growth(m.layerwise),
        *nlc_untrained.plain_relu_depth(m.confounders),
        *(claim.if_any_learnt(m.sampled) for claim in untrainable),
        *nlc_tables.layers_compound(m.table2, m.analytic),
        *nlc_tables.linear_error_tracks_nlc(m.analytic),
        *nlc_tables.sampler(m.sampler),
        *nlc_tables.principal_dimensions(m.principal_dimensions),
        *nlc_tables.table1(m.table1),
        *nlc_tables.table2_analytic(m.analytic),
        *nlc_tables.table2_networks(m.table2),
    ]


def _judged(rule: Rule, networks: pd.DataFrame, m: Measurements) -> list[Claim]:
    """For a study that may have no rows. The sampled networks then say if a setting is why."""
    return [
        claim.resting_on(networks, m.sampled) if networks.empty else claim
        for claim in rule(networks)
    ]


def _own_claims(m: Measurements) -> list[Claim]:
    return [
        *_judged(nlc_scale.size_matters_little, m.by_size, m),
        *nlc_searches.reach_the_best_step(m.sampled),
        *_judged(nlc_searches.reach_it_at_full_size, m.full_size, m),
        *_judged(nlc_searches.engines_agree, m.engines, m),
        *nlc_failures.collapse(m.collapse),
        *bridge.rivals(m.predictors),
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
        *affinity_signatures.skips_cause_shaking(m.residual),
        *affinity_signatures.vits_are_less_linear(m.imagenet_zoo),
        *affinity_signatures.one_activation_a_block(m.imagenet_zoo),
        *affinity_signatures.datasets(m.deviations),
        *affinity_zoo.judge(m.imagenet_zoo, m.small_zoo, [affinity_zoo.early_convnets]),
        *affinity_zoo.judge(m.history, m.small_zoo, [affinity_zoo.history]),
        *affinity_zoo.judge(m.imagenet_zoo, m.small_zoo, [affinity_zoo.accuracy]),
        *affinity_zoo.judge(m.criteria, m.criteria, [affinity_zoo.criteria]),
        *affinity_zoo.judge(m.imagenet_zoo, m.small_zoo, [affinity_zoo.clustering]),
    ]


def _explained(claims: list[Claim], m: Measurements) -> list[Claim]:
    """Add notes to the claims that did not plainly replicate, from evidence that bore a verdict."""
    follow_up = m.follow_ups.get
    sources: list[tuple[Callable[[pd.DataFrame], Notes], pd.DataFrame | None]] = [
        (nlc_explanations.from_region, m.region),
        (nlc_explanations.from_transfer, m.transfer),
        (nlc_explanations.from_analytic, m.analytic),
        (nlc_explanations.from_sampled, m.sampled),
        (nlc_explanations.from_full_size, m.full_size),
        (nlc_explanations.from_last_states, m.overfitting),
        (nlc_explanations.from_training_to_fit, m.overfitting),
        (nlc_explanations.from_high_bias, m.high_bias),
        (nlc_explanations.from_float64, m.high_bias_float64),
        (
            partial(nlc_explanations.from_training_change, full_size=follow_up("full size")),
            m.sampled,
        ),
        (nlc_explanations.from_fewer_inputs, follow_up("fewer inputs")),
        (nlc_explanations.from_many_initialisations, follow_up("many initialisations")),
        (affinity_explanations.from_maps, m.activation_maps),
        (affinity_explanations.from_pooling, m.pooling),
    ]
    by_id = {claim.id: claim for claim in claims}
    for explain, frame in sources:
        if frame is None or frame.empty or evidence.unreal(frame) or evidence.changed(frame):
            continue
        for id, note in explain(frame):
            if id in by_id and by_id[id].verdict in (Verdict.DIFFERS, Verdict.INCONCLUSIVE):
                by_id[id] = by_id[id].noting(note)
    return list(by_id.values())


def census(m: Measurements) -> pd.DataFrame:
    """What became of every network that was trained."""
    variants = [m.high_bias, m.high_bias_float64, m.adam, m.diluted, m.full_size, m.held_out]
    screened = m.collapse[m.collapse.variant == "screened"]
    networks = pd.concat([m.sampled, *variants, screened, m.deep_relu])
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
