"""Measurements that are made to fit the NLC paper, and ways to spoil them."""

from itertools import cycle

import numpy as np
import pandas as pd

from replication.claims import published
from replication.datasets.nas_tables import ATTACKS, SCORES, Table
from replication.networks.broken import BROKEN
from replication.studies import nas_benchmarks

DATASETS = ["mnist", "waveform", "cifar10"]


def frame(rows):
    return pd.DataFrame(rows).assign(stand_in=False, changed="", resolved=True, inputs=50_000)


JITTER = cycle(np.linspace(0.99, 1.01, 7))


def networks():
    count, rng = 720, np.random.default_rng(0)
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
            "resolved_after": True,
            "weighted_nlc": nlc,
            "weighted_nlc_after": nlc,
            "region": 1 / nlc,
            "test_error": error,
            "original_error": error + 0.01,
            "dbc": 10 ** (5 * level),
            "at_chance": 10 ** (5 * level) > 300,
        }
    )


def two_families():
    return networks().assign(family=["convnet", "transformer"] * 360)


def against_figure_2_in_both_forms(rows):
    return rows.assign(test_error=-rows.test_error)


def two_sizes():
    rows = networks().assign(number=range(720))
    return pd.concat(rows.assign(budget=budget) for budget in (5000, 50_000, 1_000_000))


def other_order_at_each_size(rows):
    return rows.assign(nlc=rows.nlc.where(rows.budget != 50_000, 1e9 / rows.nlc**2)).assign(
        test_error=rows.test_error.where(rows.budget != 50_000, rows.depth)
    )


def searches():
    return networks().assign(runs=8, best_step_at_end=False)


def largest_samples():
    return networks().assign(variant=np.repeat(["sampled", "full size", "whole data"], 240))


def with_skips():
    rows = networks()
    return rows.assign(nlc=rows.nlc * 100 ** (1 - rows.skip_strength))


def repeated():
    rows = networks()[:3].assign(number=range(3), step_size=0.1, compiled_step_size=0.1)
    return rows.assign(compiled_error=rows.test_error + 0.02, shared_runs=8, run_gap=0.01)


def at_an_end(rows):
    return rows.assign(best_step_at_end=rows.depth > 30)


def memorising():
    rows = networks().assign(dbc=1, chance_error=0.9, at_chance=False)
    return rows.assign(
        last_train_error=0.0,
        last_test_error=rows.test_error,
    )


def not_fitting(rows):
    return rows.assign(last_train_error=2 * rows.test_error)


def failing():
    rows = networks()[:60].assign(number=range(60), variant="sampled", test_error=0.66)
    rows = rows.assign(best_error=0.1, chance_error=0.66, fitted_test_error=0.65)
    rows["ladder_train_error"] = 0.2
    rows["normalisation"] = ["none", "batch"] * 30
    shuffled = rows.assign(fixed_batches=False, fitted_train_error=[0, 0.09] * 30)
    return pd.concat([shuffled, rows[1::2].assign(fixed_batches=True, fitted_train_error=0.0)])


def stuck_unless_fixed():
    return failing().assign(fitted_train_error=lambda rows: 0.6 * ~rows.fixed_batches)


def extended():
    return networks().assign(lower_rungs=3, extended_error=lambda rows: rows.test_error)


def on_generated_waves():
    return networks().assign(generated_test_error=lambda rows: rows.test_error)


def at_full_size():
    return pd.concat([with_rivals()] * 2).reset_index().assign(variant="full size")


def collapsing():
    rows = networks()
    return rows.assign(variant="new", obeys_rules=True, collapsed=rows.at_chance)


def deep_relu():
    return networks().assign(at_chance=True, width=20)


def with_rivals():
    """Rivals that know nothing."""
    rows, rng = networks()[::4], np.random.default_rng(2)
    names = (
        "gsc input_gvcs mean_affinity min_affinity output_correlation grad_norm snip synflow zico"
    )
    return rows.assign(
        **{name: rng.random(len(rows)) for name in names.split()},
        jacobian_covariance=-rng.random(len(rows)),
        data=rows.dataset,
        variant=["sampled", "new", "new"] * 60,
        dbc=1,
    )


def with_perfect_rivals(rows):
    rows = shuffled("test_error")(rows)
    return rows.assign(snip=rows.test_error, min_affinity=-rows.test_error)


def scales():
    return pd.DataFrame({"lipschitz": [100, 1, 0.01], "nlc": 2.0})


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
    rows = frame({"dataset": name, "number": n, "nlc": 2**n * next(JITTER)} for name, n in pairs)
    return rows.assign(second_nlc=1.1 * rows.nlc)


def under_both_optimisers():
    rows = networks().assign(training_examples=1, repeat=0, parameters=1, step_size=1)
    return rows.assign(number=range(720), variant=["sampled", "Adam"] * 360)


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
            else {"nlc": 5 + i / 100, "gvcs": value}
        )
        for sweep in ("input scale", "input bias", "input width", "depth")
        for value in (1, 10, 100)
        for i in range(10)
    )


def shuffled(column):
    return lambda rows: rows.assign(**{column: np.random.default_rng(1).permutation(rows[column])})


def scaled(factor, *columns):
    return lambda rows: rows.assign(**{column: factor * rows[column] for column in columns})


def benchmark_statistics(accuracy=lambda rows: -rows.nlc, against=False):
    """Of 300 networks whose NLC follows their depth, and alone decides their accuracy and their
    robustness. The rivals know nothing. `against` turns all of that round."""
    rng, rivals = np.random.default_rng(0), list(SCORES.values())[:3]
    rows = pd.DataFrame(rng.random((300, 5)), columns=[*rivals, "dbc", "summed_affinity"])
    rows["nlc"] = rows["weighted_nlc"] = nlc = 1 + 5 * rng.random(300)
    rows["accuracy"] = accuracy(rows) + rng.normal(0, 0.5, 300)
    rows["depth"], rows["code"] = nlc, rows.index
    rows[list(ATTACKS.values())] = -np.c_[nlc] * np.ones(4)
    if against:
        noise = rng.normal(0, 0.3, 300)
        rows = rows.assign(FLOPs=nlc + noise, depth=-nlc, PGD=nlc, accuracy=nlc + 3 * noise)
        rows["accuracy"] += 3 * rows[rivals[2]]
        rows[rivals[2]] = rows.accuracy
    published = [*rivals, "accuracy", *ATTACKS.values()]
    measured = nas_benchmarks.Measured("", rows.drop(columns=published).to_dict("records"))
    found = nas_benchmarks.statistics(measured, Table("", rows[published]), None)["rows"]
    return frame(found).assign(space="NAS-Bench-201")


def cured():
    errors = {"before": 0.9, "after": 0.1, "after_lsuv": 0.4}
    return frame({"network": [*BROKEN], "optimiser": "SGD", "named": True} | errors)
