"""The scorecard as a page."""

from collections import Counter

import pandas as pd

from replication.claims.verdicts import Verdict
from replication.escaping import for_markdown, markdown_table


def totals(claims: pd.DataFrame) -> str:
    counts = Counter(claims.verdict)
    return f"{len(claims)} claims: " + ", ".join(f"{counts[each]} {each}" for each in Verdict)


def markdown(claims: pd.DataFrame, networks: pd.DataFrame, footer: str) -> str:
    """`claims.md`: what did not plainly replicate comes first."""
    sections = [
        "# Scorecard",
        f"**{totals(claims)}.**",
        "A measured value is followed by its 95% interval and the number of networks, layers or "
        "initialisations behind it. `docs/claims.md` gives the rules.",
    ]
    for document, of_document in claims.groupby("document", sort=False):
        sections += [f"## {document}", f"{totals(of_document)}."]
        for verdict in (Verdict.DIFFERS, Verdict.INCONCLUSIVE, Verdict.NOT_RUN, Verdict.REPLICATED):
            if len(rows := of_document[of_document.verdict == verdict]):
                shown = rows[["claim", "published", "measured", "note"]]
                sections += [f"### {verdict.capitalize()} ({len(rows)})", markdown_table(shown)]
    sections += ["## Every trained network of the NLC study", markdown_table(networks)]
    return "\n\n".join([*sections, for_markdown(footer)]) + "\n"
