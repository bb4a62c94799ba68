"""The site's sources. They keep the repository's layout, so that the docs' own links hold."""

import shutil
from pathlib import Path

import nbformat

from replication.config import paths
from replication.publishing.notebooks import Notebook, exhibits_by_notebook
from replication.store.files import write_atomically
from website.lessons import for_reading

SCORECARD = "figures/standard/claims.md"
FOLDED = {"parameters": "Show the settings", "imports": "Show the imports"}
DOCS = (
    "experiments guide own-data reference running findings claims deviations results performance "
    "architecture"
)


def write_pages(exhibits: Path, source: Path) -> None:
    lessons = exhibits_by_notebook()
    for lesson in lessons:
        write_atomically(
            source / "notebooks" / lesson.name, _for_the_site(exhibits / "notebooks" / lesson.name)
        )
    shutil.copytree(paths.ROOT / "docs", source / "docs")
    shutil.copytree(
        exhibits, source / "exhibits", ignore=shutil.ignore_patterns("notebooks", "*.md")
    )
    write_atomically(source / "data/README.md", _read(paths.ROOT / "data/README.md"))
    write_atomically(source / "gallery.md", _gallery(exhibits, lessons))

    # The docs speak of the committed scorecard, which a run at another profile does not replace.
    committed, own = _read(paths.ROOT / SCORECARD), _read(exhibits / "claims.md")
    write_atomically(source / SCORECARD, committed)
    results = ["gallery", SCORECARD]
    if own != committed:
        write_atomically(
            source / "claims.md", own.replace("# Scorecard", "# Scorecard of this build", 1)
        )
        results.append("claims")

    (source / "docs/syllabus.md").unlink()
    contents = [
        _toctree("Lessons", [f"notebooks/{lesson.stem}" for lesson in lessons]),
        _toctree("Results", results),
        _toctree("Reference", [*(f"docs/{name}" for name in DOCS.split()), "data/README"]),
    ]
    syllabus = "```{include} docs/syllabus.txt\n:relative-docs: .\n```"
    write_atomically(source / "docs/syllabus.txt", _read(paths.ROOT / "docs/syllabus.md"))
    write_atomically(source / "index.md", "\n\n".join([syllabus, *contents]))


def _for_the_site(executed: Path) -> str:
    """With the parameters and the imports folded, and no cells to work in."""
    notebook = for_reading(executed)
    notebook.cells = [cell for cell in notebook.cells if "exercise" not in cell.metadata.tags]
    for cell in notebook.cells:
        for tag in FOLDED.keys() & cell.metadata.tags:
            cell.metadata.update(tags=["hide-input"], mystnb={"code_prompt_show": FOLDED[tag]})
    return nbformat.writes(notebook)


def _gallery(exhibits: Path, lessons: dict[Path, list[str]]) -> str:
    parts = [
        "# Gallery",
        "Every exhibit, with the numbers behind it. Click a picture to enlarge it.",
    ]
    for lesson in lessons:
        for name, (title, how_to_read) in Notebook.read(lesson).exhibits.items():
            if name == "claims":  # which has a page of its own
                continue
            parts += [f"## {title}", how_to_read]
            if (exhibits / f"{name}.png").is_file():
                parts.append(f'![{title}](exhibits/{name}.png){{width="100%"}}')
            else:
                parts.append(_read(exhibits / f"{name}.md"))
            kinds = (
                kind for kind in ("pdf", "tex", "csv") if (exhibits / f"{name}.{kind}").is_file()
            )
            links = [f"[{kind.upper()}](exhibits/{name}.{kind})" for kind in kinds]
            parts.append(" · ".join([f"[](notebooks/{lesson.name})", f"`make {name}`", *links]))
    return "\n\n".join(parts)


def _toctree(caption: str, pages: list[str]) -> str:
    return "\n".join(["```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```"])


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")
