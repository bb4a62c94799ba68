"""One page beside the exhibits, on which all of them stand in the documents' order."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

from replication.escaping import for_markdown
from replication.publishing.notebooks import captions
from replication.store.files import write_atomically

PARTS = {
    "nlc": "The nonlinearity coefficient",
    "affinity": "The affinity score",
    "networks": "The NLC paper's networks",
    "bridge": "Our own questions",
    "claims": "What holds",
}
HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Exhibits</title>
<style>
body { font-family: sans-serif; max-width: 64em; margin: auto; padding: 1em }
img { max-width: 100% }
table { border-collapse: collapse; display: block; overflow-x: auto }
td, th { border-bottom: 1px solid #ccc; padding: 0.3em 0.6em; text-align: left }
</style>
"""


def write_index(folder: Path) -> Path:
    """Of the exhibits that `folder` holds."""
    lines, titles = ["# Exhibits"], captions()
    names = [name for name in sorted(titles, key=_place) if (folder / f"{name}.csv").is_file()]
    for part, heading in PARTS.items():
        own = [name for name in names if name.partition("_")[0] == part]
        lines += [f"## {heading}"] * bool(own)
        for name in own:
            files = (folder / f"{name}.{kind}" for kind in ("pdf", "png", "csv", "md", "tex"))
            links = [f"[{each.name}]({each.name})" for each in files if each.is_file()]
            title, advice = map(for_markdown, titles[name])
            lines += [f"### {title}", _shown(folder, name, advice), " · ".join(links)]
    page = MarkdownIt("js-default").render("\n\n".join(lines))
    write_atomically(folder / "index.html", HEAD + page)
    return folder / "index.html"


def _place(name: str) -> tuple[int, str]:
    """The paper's numbered tables and figures come first. The rest keep their lessons' order."""
    if numbered := re.match(r"nlc_(table|fig)\d", name):
        return numbered[1] == "fig", name
    return 2, ""


def _shown(folder: Path, name: str, advice: str) -> str:
    if (folder / f"{name}.png").is_file():
        return f"![{advice}]({name}.png)"
    text = (folder / f"{name}.md").read_text(encoding="utf-8")
    return text.removeprefix("# Scorecard").partition("## Appendix")[0]
