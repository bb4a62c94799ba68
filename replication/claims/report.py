"""The scorecard as a page: each claim once, and then every other row in appendices."""

from collections import Counter

import pandas as pd

from replication.claims.first_page import TOPICS
from replication.claims.verdicts import Kind, Verdict
from replication.escaping import for_markdown, markdown_table

APPENDICES = {
    Kind.FINDING: "Other statistics",
    Kind.CELL: "Table cells",
    Kind.IDENTITY: "Identities",
    Kind.OWN: "Questions of our own",
}


def first_page(claims: pd.DataFrame) -> pd.DataFrame:
    """The headline rows in order, with their topic's `claim`, `rule`, `exhibit` and `main`."""
    rows, page = claims.fillna(""), []
    for topic in TOPICS:
        own = rows[rows.topic == topic.id]
        own = own.sort_values("id", key=lambda ids: ids.str.endswith("larger_test"), kind="stable")
        for number, row in enumerate(own.to_dict("records")):
            place = f"on {row['dataset']}"
            claim = f"… {place}" if number else f"{topic.claim}, {place}"
            row["claim"] = claim if row["dataset"] else topic.claim
            rule = f"{topic.statistic}: {row['bounds']}"
            page.append(row | {"rule": rule, "exhibit": topic.exhibit, "main": topic.main})
    return pd.DataFrame(page)


def totals(claims: pd.DataFrame) -> str:
    """Of the first page, such as "2 claims, with 4 verdicts: 3 replicated, 1 differs"."""
    page = claims[claims.headline]
    counts = Counter(page.verdict)
    verdicts = ", ".join(f"{counts[each]} {each}" for each in Verdict if counts[each])
    return f"{page.topic.nunique()} claims, with {len(page)} verdicts: {verdicts}"


def headlines(claims: pd.DataFrame, folder: str = "", only_main: bool = False) -> str:
    """The first page as a table, with links to its figures if `folder` says where they are."""
    lines = ["| Claim | Verdict | Rule | Measured | Scale | Figure |", "| --- " * 6 + "|"]
    for row in first_page(claims).itertuples():
        if row.main or not only_main:
            cells = map(for_markdown, (row.claim, row.verdict, row.rule, row.measured, row.scale))
            name = f"`{row.exhibit}`"
            figure = f"[{name}]({folder}/{row.exhibit}.png)" if folder else name
            lines.append(f"| {' | '.join(cells)} | {figure} |")
    return "\n".join(lines)


def markdown(claims: pd.DataFrame, networks: pd.DataFrame, footer: str) -> str:
    """`claims.md`. In each appendix, what did not plainly replicate comes first."""
    sections = [
        "# Scorecard",
        "Each claim of the two documents, on the largest whole sample. A claim that the paper "
        f"makes of three data sets has a verdict on each. There are {totals(claims)}.",
        "A measured value is followed by its 95% interval and the number of networks, models, "
        "layers or initialisations behind it. A claim is replicated if the whole interval meets "
        "the rule, and differs if none of it does. `docs/claims.md` says what was known when each "
        "rule was written.",
        headlines(claims, "."),
        "The table `nlc_samples` shows where a smaller sample gives another verdict.",
        *_appendix("The first page's rules in full", claims[claims.headline]),
    ]
    for kind, title in APPENDICES.items():
        sections += _appendix(title, claims[~claims.headline & (claims.kind == kind)])
    sections += ["## Appendix: every trained network of the NLC study", markdown_table(networks)]
    return "\n\n".join([*sections, for_markdown(footer)]) + "\n"


def _appendix(title: str, claims: pd.DataFrame) -> list[str]:
    order = ["differs", "inconclusive", "not", "replicated"]
    sections = [f"## Appendix: {title[0].lower()}{title[1:]}"]
    for document, rows in claims.groupby("document", sort=False):
        places = rows.verdict.map(lambda verdict: order.index(verdict.split()[0]))
        shown = rows.loc[places.sort_values(kind="stable").index]
        columns = ["id", "claim", "verdict", "published", "measured", "note"]
        sections += [f"### {document}", markdown_table(shown[columns])]
    return sections
