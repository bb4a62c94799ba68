"""Each rule says `replicated` on measurements made to fit the paper, and `differs` once they are
shuffled or shifted. The measurements here are synthetic."""

from itertools import cycle

import numpy as np
import pandas as pd
import pytest

from replication.claims import nlc_tables, nlc_trained, nlc_untrained, published

DATASETS = ["mnist", "waveform", "cifar10"]


def frame(rows):
    return pd.DataFrame(rows).assign(stand_in=False, resolved=True, inputs=50_000)


JITTER = cycle(np.linspace(0.99, 1.01, 7))


def networks():
    count, rng = 360, np.random.default_rng(0)
    skip, level = rng.choice([0, 0.5, 1], count), rng.random(count)
    nlc = 1.2 * 10 ** (8 * level**3 * (1.1 - skip))
    error = 0.1 + 0.5 * pd.Series(nlc).rank(pct=True) - 0.03 * skip + rng.normal(0, 0.01, count)
    return frame(
        {
            "dataset": np.repeat(DATASETS, count // 3),
            "depth": rng.integers(3, 50, count),
            "skip_strength": skip,
            "nlc": nlc,
            "nlc_after": 0.8 * nlc,
            "region": 1 / nlc,
            "test_error": error,
            "original_error": error + 0.01,
            "dbc": 10 ** (5 * level),
            "at_chance": 10 ** (5 * level) > 300,
        }
    )


def table1():
    return frame(
        {"network": network, "depth": depth}
        | {
            m: float(published.TABLE1[network, m][depth]) * next(JITTER)
            for m in ("gsc", "dbc", "nlc")
        }
        for network in ("batchnorm ReLU", "plain ReLU")
        for depth in [2, 10, 50] * 10
    )


def table2():
    return frame(
        {"activation": name, "depth": depth, "nlc": float(printed) * next(JITTER)}
        for depth, cells in published.BATCHNORM_NLC.items()
        for name, printed in [*cells.items()] * 10
    )


def analytic():
    columns = {"nlc_tau": published.NLC_TAU, "linear_error": published.LINEAR_ERROR}
    return pd.DataFrame(columns).astype(float)


def sampler():
    shares = published.SAMPLER_PERCENT.items()
    return pd.DataFrame({name: np.arange(10_000) < 100 * float(share) for name, share in shares})


def pca():
    cells = published.PRINCIPAL_DIMENSIONS.items()
    return frame({"dataset": name, "dimensions": k, "images": n} for name, (k, n) in cells)


def transfer():
    pairs = ((name, number) for name in DATASETS for number in range(30))
    return frame({"dataset": name, "number": n, "nlc": 2**n * next(JITTER)} for name, n in pairs)


def layerwise():
    return frame(
        {"initialisation": i, "step": step, "nlc": 1.2 ** (9 - step), "gvcs": 1e7 ** (step % 2)}
        for i in range(10)
        for step in range(10)
    )


def sweeps():
    return frame(
        {"sweep": sweep, "initialisation": i, "value": value, "input_correlation": value / 100}
        | (
            {"nlc": value, "dbc": value, "gvcs": 1}
            if sweep == "depth"
            else {"nlc": 5, "gvcs": value}
        )
        for sweep in ("input scale", "input bias", "input width", "depth")
        for value in (1, 10, 100)
        for i in range(10)
    )


def shuffled(column):
    return lambda rows: rows.assign(**{column: np.random.default_rng(1).permutation(rows[column])})


def scaled(factor, *columns):
    return lambda rows: rows.assign(**{column: factor * rows[column] for column in columns})


RULES = [
    (nlc_tables.table1, table1, scaled(1.2, "gsc", "dbc", "nlc")),
    (nlc_tables.table2_networks, table2, scaled(0.8, "nlc")),
    (nlc_tables.table2_analytic, analytic, lambda rows: rows + 0.002),
    (nlc_tables.linear_error_tracks_nlc, analytic, scaled(2, "linear_error")),
    (nlc_tables.sampler, sampler, lambda rows: rows[500:]),
    (nlc_tables.principal_dimensions, pca, scaled(1.01, "dimensions")),
    (nlc_untrained.informative_region, networks, shuffled("region")),
    (nlc_untrained.data_independence, transfer, shuffled("nlc")),
    (nlc_untrained.steady_growth, layerwise, shuffled("nlc")),
    (nlc_untrained.steady_growth, layerwise, lambda rows: rows.assign(gvcs=1.0)),
    (nlc_untrained.confounders, sweeps, lambda rows: rows.assign(nlc=rows.value)),
    (nlc_untrained.confounders, sweeps, lambda rows: rows.assign(gvcs=1, input_correlation=0)),
    (nlc_untrained.plain_relu_depth, sweeps, lambda rows: rows.assign(gvcs=rows.value)),
    (nlc_untrained.plain_relu_depth, sweeps, lambda rows: rows.assign(dbc=1)),
    (nlc_trained.predicts_error, networks, shuffled("test_error")),
    (nlc_trained.best_nlc, networks, scaled(10, "nlc")),
    (nlc_trained.excessive_bias, networks, shuffled("at_chance")),
    (nlc_trained.skip_connections, networks, scaled(-1, "skip_strength")),
    (nlc_trained.depth_shows_no_pattern, networks, lambda rows: rows.assign(test_error=rows.depth)),
    (nlc_trained.stable_in_training, networks, scaled(10, "nlc_after")),
    (nlc_trained.adam_changes_nothing, networks, shuffled("test_error")),
    (nlc_trained.dilution_helps, networks, shuffled("test_error")),
]


def verdicts(claims):
    return {str(claim.verdict) for claim in claims}


@pytest.mark.parametrize(("rule", "make", "spoil"), RULES, ids=[each[0].__name__ for each in RULES])
def test_each_rule_can_say_replicated_and_differs(rule, make, spoil):
    measured = make()
    assert verdicts(rule(measured)) == {"replicated"}
    assert verdicts(rule(spoil(measured))) == {"differs"}
    if "stand_in" in measured:
        assert verdicts(rule(measured.assign(stand_in=True))) == {"not run"}


def test_too_little_evidence_is_inconclusive():
    few = networks().groupby("dataset").head(4)
    assert verdicts(nlc_trained.predicts_error(few)) == {"inconclusive"}
    assert verdicts(nlc_trained.excessive_bias(few[:0])) == {"inconclusive"}
    assert verdicts(nlc_trained.dilution_helps(few[:0])) == {"inconclusive"}
    assert verdicts(nlc_tables.principal_dimensions(pca().assign(images=999))) == {"inconclusive"}


def test_a_network_without_a_finite_nlc_still_counts():
    measured = networks()
    measured.loc[:4, "nlc"] = np.nan
    assert "n = 120" in nlc_trained.predicts_error(measured)[0].measured
