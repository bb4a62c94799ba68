"""The scorecard as a page: the claims that a reader came for, then the rest."""

from collections import Counter

import pandas as pd

from replication.claims.verdicts import SCALE, Kind, Verdict
from replication.escaping import for_markdown, markdown_table

# A row's id, its claim and its statistic in a few words, and the exhibit that shows it.
RANK, BEST = "rank correlation", "NLC of the best tenth"
HEADLINES = [
    ("nlc_fig2_cifar10", "The NLC predicts test error: CIFAR-10", RANK, "nlc_fig2"),
    ("nlc_fig2_waveform", "The same on waveform-noise", RANK, "nlc_scale"),
    ("nlc_fig2_waveform_full_size", "The same at the paper's size", RANK, "nlc_fig2"),
    (
        "nlc_overfit",
        "Networks with a high NLC overfit",
        "share of those that fail",
        "nlc_overfitting",
    ),
    ("nlc_rule1_cifar10", "The best NLC is about 1 to 2: CIFAR-10", BEST, "nlc_fig2"),
    (
        "nlc_rule1_waveform_full_size",
        "The same on waveform-noise, at the paper's size",
        BEST,
        "nlc_fig2",
    ),
    ("nlc_fig1_cifar10", "A high NLC shrinks the informative region", RANK, "nlc_fig1"),
    ("nlc_dilution", "Diluting the nonlinearity helps", "share improved", "nlc_dilution"),
    ("nlc_fig3a", "Training changes the NLC little", "share within a factor of 3", "nlc_fig3"),
    (
        "affinity_residual",
        "Skips make a signature shake",
        "added gap in score",
        "affinity_residual",
    ),
    (
        "affinity_signatures_vit_authors",
        "ViTs score far below convnets",
        "gap in score",
        "affinity_conventions",
    ),
    (
        "affinity_criteria",
        "No other criterion follows the score",
        "correlation",
        "affinity_criteria",
    ),
    (
        "bridge_predictors",
        "Ours: the NLC beats every rival predictor",
        "its least lead",
        "bridge_predictors",
    ),
]
PLURALS = {
    Kind.FINDING: "findings",
    Kind.CELL: "table cells",
    Kind.IDENTITY: "identities",
    Kind.OWN: "questions of our own",
}


def tally(claims: pd.DataFrame, kind: Kind) -> str:
    """Such as "3 findings: 2 replicated, 1 differs"."""
    counts = Counter(claims.verdict[claims.kind == kind])
    verdicts = ", ".join(f"{counts[each]} {each}" for each in Verdict if counts[each])
    return f"{counts.total()} {PLURALS[kind]}: {verdicts or 'none'}"


def totals(claims: pd.DataFrame) -> str:
    """The findings are counted apart, since most rows are single cells of a table."""
    return f"{len(claims)} claims: " + "; ".join(tally(claims, kind) for kind in Kind)


def headlines(claims: pd.DataFrame, folder: str = "") -> str:
    """A table of the main claims, with links to their figures if `folder` says where they are."""
    rows = claims.fillna("").set_index("id")
    lines = ["| Claim | Verdict | Measured | Scale | Figure |", "| --- " * 5 + "|"]
    for id, text, statistic, exhibit in HEADLINES:
        if id in rows.index:
            row = rows.loc[id]
            scale = row.note.partition(SCALE)[2].removesuffix(".")
            measured = row.measured and f"{statistic} {row.measured}"
            cells = map(for_markdown, (text, row.verdict, measured, scale))
            figure = f"[`{exhibit}`]({folder}/{exhibit}.png)" if folder else f"`{exhibit}`"
            # A row with no scale rests on nothing in this run, so no figure shows it.
            lines.append(f"| {' | '.join(cells)} | {figure if scale else ''} |")
    return "\n".join(lines)


def markdown(claims: pd.DataFrame, networks: pd.DataFrame, footer: str) -> str:
    """`claims.md`. Within each kind, what did not plainly replicate comes first."""
    sections = [
        "# Scorecard",
        headlines(claims),
        "A measured value is followed by its 95% interval and the number of networks, models, "
        "layers or initialisations behind it. Each row below has its rule, and `docs/claims.md` "
        "says what was known when the rules were written.",
        "\n".join(f"- {tally(claims, kind)}." for kind in Kind),
    ]
    order = ["differs", "inconclusive", "not", "replicated"]
    for kind in Kind:
        sections.append(f"## {PLURALS[kind].capitalize()}")
        for document, rows in claims[claims.kind == kind].groupby("document", sort=False):
            places = rows.verdict.map(lambda verdict: order.index(verdict.split()[0]))
            shown = rows.loc[places.sort_values(kind="stable").index]
            columns = ["id", "claim", "verdict", "published", "measured", "note"]
            sections += [f"### {document}", markdown_table(shown[columns])]
    sections += ["## Every trained network of the NLC study", markdown_table(networks)]
    return "\n\n".join([*sections, for_markdown(footer)]) + "\n"
