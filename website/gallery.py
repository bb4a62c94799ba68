"""The site's page of exhibits: an index, and then each exhibit with its files and its verdicts."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from PIL import Image

from replication.claims.report import first_page
from replication.escaping import markdown_table
from replication.publishing.notebooks import Notebook

DOWNLOADS = ("png", "pdf", "tex", "csv")
INTRODUCTION = "Every exhibit, with the numbers behind it. Click a picture to enlarge it."
VERDICTS = {"claim": "Claim", "verdict": "Verdict", "measured": "Measured", "note": "Rule"}


def gallery(folder: Path, lessons: Iterable[Path], claims: pd.DataFrame) -> str:
    """In Markdown, for the exhibits and the `claims` that `make figures` wrote to `folder`."""
    index, sections = ["| Lesson | Exhibits |", "| --- | --- |"], []
    judged = first_page(claims)
    judged["note"] = judged.note.str.removeprefix("Rule: ")
    for lesson in lessons:
        exhibits, origin = Notebook.read(lesson).exhibits, f"[](notebooks/{lesson.name})"
        links = [f"{{ref}}`exhibit-{name}`" for name in exhibits]
        index.append(f"| {origin} | {' · '.join(links)} |")
        for name, (title, how_to_read) in exhibits.items():
            kinds = (kind for kind in DOWNLOADS if (folder / f"{name}.{kind}").is_file())
            files = [f"{{download}}`{kind.upper()} <exhibits/{name}.{kind}>`" for kind in kinds]
            sections += [
                f"(exhibit-{name})=\n## {title}",
                how_to_read,
                " · ".join([f"Lesson {origin}", f"`make {name}`", *files]),
                _shown(folder, name, title, how_to_read),
            ]
            if len(rows := judged[judged.exhibit == name]):
                sections.append(markdown_table(rows[list(VERDICTS)].rename(columns=VERDICTS)))
    return "\n\n".join(["# Gallery", INTRODUCTION, "\n".join(index), *sections])


def leading_to_the_gallery(verdicts: str) -> str:
    """In a table of verdicts, each link to an exhibit's picture becomes one to its section."""
    return re.sub(r"\[`(\w+)`\]\([\w./]*/\1\.png\)", r"{ref}`\1 <exhibit-\1>`", verdicts)


def _shown(folder: Path, name: str, title: str, how_to_read: str) -> str:
    if name == "claims":
        return "The [scorecard](figures/standard/claims.md) has a page of its own."
    if (picture := folder / f"{name}.png").is_file():
        with Image.open(picture) as image:  # with its size known, nothing shifts as it loads
            size = f'width="{image.width}" height="{image.height}"'
        return f"![{title}. {how_to_read}](exhibits/{name}.png){{{size}}}"
    return (folder / f"{name}.md").read_text(encoding="utf-8")
