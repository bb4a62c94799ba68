"""Every claim with its verdict. The rules are found in this package, wherever `@rule` stands."""

import pkgutil
from dataclasses import asdict
from functools import cache
from importlib import import_module
from pathlib import Path

import pandas as pd

from replication.claims import all_networks, first_page
from replication.claims.verdicts import Kind, Rule
from replication.studies.nlc import trained
from replication.studies.run import Run

COLUMNS = ["id", "document", "claim", "published", "measured", "verdict", "note", "kind"]
COLUMNS += ["bounds", "scale", "headline", "topic", "dataset"]
DOCUMENTS = {"nlc": "Philipp and Carbonell (2018)", "affinity": "Bouniot et al. (2023)"}
OURS = "This replication"
OUTCOMES = ["trained", "at chance", "diverged", "unresolved"]
SAMPLE_TITLES = {
    trained.FULL_SIZE.variant: "largest sample",
    trained.WHOLE_DATA.variant: "largest sample",
    trained.FIRST.variant: "first sample",
    trained.NEW.variant: "new networks",
}


def rules() -> list[Rule]:
    names = (each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)]))
    modules = (import_module(f"{__package__}.{name}") for name in names if name.isidentifier())
    found = (each for module in modules for each in vars(module).values() if callable(each))
    return list(dict.fromkeys(each for each in found if hasattr(each, "tables")))


def judge(run: Run) -> pd.DataFrame:
    """A row for each claim of both documents, and for each question of our own."""
    read, claims = cache(lambda table: table(run)), []
    for rule in rules():
        tables = vars(rule)["tables"]
        frames = [read(table) for table in tables]
        judged = rule(*frames)
        if frames[0].empty:  # it has no row to say whether a setting is the reason
            reason = pd.DataFrame({"changed": [run.changes_to(tables[0].__module__)]})
            judged = [claim.resting_on(frames[0], reason) for claim in judged]
        claims += judged
    claims += first_page.summaries(claims)

    frame = pd.DataFrame([asdict(claim.in_full()) for claim in claims])
    documents = frame.id.str.partition("_")[0].map(DOCUMENTS).mask(frame.kind == Kind.OWN, OURS)
    frame = frame.assign(
        headline=frame.topic.isin([topic.id for topic in first_page.TOPICS]),
        document=documents,
        verdict=frame.verdict.map(str),
        kind=frame.kind.map(str),
    )
    order = documents.map([*DOCUMENTS.values(), OURS].index).argsort(kind="stable")
    return frame.iloc[order][COLUMNS].reset_index(drop=True)


def across_samples(networks: pd.DataFrame) -> pd.DataFrame:
    """Where a smaller sample gives another verdict than the largest, for `trained.every_sample`.

    A row for each such claim and data set. A sample that leaves a claim unjudged shows a dash.
    """
    on_largest = [each for each in rules() if vars(each)["tables"][:1] == (trained.largest,)]
    rows = [
        {"claim": claim.in_full().claim, "sample": SAMPLE_TITLES[variant]}
        | {"verdict": str(claim.verdict), "cell": f"{claim.verdict}: {claim.measured}"}
        for rule in on_largest
        for variant, sample in networks.groupby("variant", sort=False)
        for claim in rule(sample)
        if claim.measured and claim.kind != Kind.OWN
    ]
    judged = pd.DataFrame(rows, columns=["claim", "sample", "verdict", "cell"])
    differing = judged[judged.groupby("claim").verdict.transform("nunique") > 1]
    table = differing.pivot(index="claim", columns="sample", values="cell")
    titles = [each for each in dict.fromkeys(SAMPLE_TITLES.values()) if each in table]
    return (
        table.reindex(differing.claim.unique(), columns=titles)
        .fillna("—")
        .rename_axis(columns=None)
    )


def census(run: Run) -> pd.DataFrame:
    """What became of every network that was trained. Two samples may share a network."""
    networks = all_networks.every_network(run)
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
