"""Rules for the numbers that the NLC paper prints: Tables 1 and 2, and appendices A and B."""

import math

import pandas as pd

from replication.claims import published
from replication.claims.verdicts import (
    Claim,
    Verdict,
    half_digit,
    matches_digits,
    matches_median,
    slug,
)
from replication.datasets.classification import CATALOGUE
from replication.estimates import bootstrap, median, proportion

MILDEST = 5
LINEAR_ERROR_GAP = 0.03


def table1(measured: pd.DataFrame) -> list[Claim]:
    return [
        _median_cell(
            slug("nlc_table1", network, metric, depth),
            f"Table 1: {metric.upper()} of {network}, L = {depth}",
            printed,
            measured[(measured.network == network) & (measured.depth == depth)],
            metric,
        )
        for (network, metric), cells in published.TABLE1.items()
        for depth, printed in cells.items()
    ]


def table2_networks(measured: pd.DataFrame) -> list[Claim]:
    return [
        _median_cell(
            slug("nlc_table2_batchnorm", depth, name),
            f"Table 2: NLC of batchnorm {name}, L = {depth}",
            printed,
            measured[(measured.activation == name) & (measured.depth == depth)],
            "nlc",
        )
        for depth, cells in published.BATCHNORM_NLC.items()
        for name, printed in cells.items()
    ]


def _median_cell(id: str, text: str, printed: str, cell: pd.DataFrame, metric: str) -> Claim:
    estimate = bootstrap(median, cell[metric])
    claim = Claim(id, text, printed, str(estimate), matches_median(estimate, printed))
    if (inputs := cell.inputs.max()) < published.TABLE_INPUTS:
        claim = claim.noting(f"On {inputs:,} inputs; the paper has {published.TABLE_INPUTS:,}.")
    if unresolved := int((~cell.resolved).sum()):
        claim = claim.noting(f"{unresolved} initialisations are unresolved in float64.")
    return claim.resting_on(cell)


def table2_analytic(exact: pd.DataFrame) -> list[Claim]:
    claims = []
    for column, title, cells in (
        ("nlc_tau", "NLC_τ(1)", published.NLC_TAU),
        ("linear_error", "linear approximation error", published.LINEAR_ERROR),
    ):
        for name, printed in cells.items():
            value, id = exact[column][name], slug("nlc_table2", column, name)
            verdict = matches_digits(value, printed)
            claims.append(
                Claim(id, f"Table 2: {title} of {name}", printed, f"{value:.5f}", verdict)
            )

    for name, printed in published.NLC_TAU_POWER.items():
        value, id = exact.nlc_tau[name], slug("nlc_table2_power", name)
        as_printed = round(value, 3) ** 48
        note = f"The paper rounds to three decimals before raising, which gives {as_printed:.5g}."
        text, verdict = f"Table 2: NLC_τ(1)^48 of {name}", matches_digits(as_printed, printed)
        claims.append(Claim(id, text, printed, f"{value**48:.5g}", verdict, note))
    return claims


def linear_error_tracks_nlc(exact: pd.DataFrame) -> list[Claim]:
    mildest = exact.nsmallest(MILDEST, "nlc_tau")
    gaps = (mildest.linear_error - (mildest.nlc_tau - 1)).abs()
    ratios = mildest.linear_error / (mildest.nlc_tau - 1)
    return [
        Claim(
            "nlc_linear_error",
            "The linear error is about NLC_τ(1) − 1 for the five mildest nonlinearities",
            "a close correspondence",
            f"largest gap {gaps.max():.3f}",
            Verdict.REPLICATED if gaps.max() <= LINEAR_ERROR_GAP else Verdict.DIFFERS,
            f"Rule: no gap exceeds {LINEAR_ERROR_GAP}. As a ratio the match is weakest for "
            f"{ratios.idxmin()}, at {ratios.min():.2f}.",
        )
    ]


def sampler(draws: pd.DataFrame) -> list[Claim]:
    claims = []
    for name, printed in published.SAMPLER_PERCENT.items():
        estimate = proportion(draws[name])
        error = math.sqrt(estimate.value * (1 - estimate.value) / estimate.n)
        agrees = abs(100 * estimate.value - float(printed)) <= 300 * error + half_digit(printed)
        claims.append(
            Claim(
                slug("nlc_sampler", name),
                f"Appendix A: share of architectures with {name}",
                f"{float(printed) / 100:.3f}",
                str(estimate),
                Verdict.REPLICATED if agrees else Verdict.DIFFERS,
                "Rule: within three standard errors.",
            )
        )
    return claims


def principal_dimensions(measured: pd.DataFrame) -> list[Claim]:
    claims = []
    for name, (printed, all_images) in published.PRINCIPAL_DIMENSIONS.items():
        rows = measured[measured.dataset == name].sort_values("images")
        images, dimensions = rows.images.iloc[-1], rows.dimensions.iloc[-1]
        verdict = Verdict.REPLICATED if abs(dimensions - printed) <= 1 else Verdict.DIFFERS
        note = "Rule: on the whole data set, within the 1 that a counting convention can add."
        if images < all_images:
            trend = ", ".join(f"{row.dimensions} on {row.images:,}" for row in rows.itertuples())
            verdict = Verdict.INCONCLUSIVE
            note += (
                f" Only a subset of the {all_images:,} images ran, and its size matters: {trend}."
            )
        text = f"Appendix B: principal components with 99% of {CATALOGUE[name].title}'s variance"
        claim = Claim(slug("nlc_pca", name), text, str(printed), str(dimensions), verdict, note)
        claims.append(claim.resting_on(rows))
    return claims
