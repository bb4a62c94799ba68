"""The site's sources. They keep the repository's layout, so that the docs' own links hold."""

import shutil
from pathlib import Path

import nbformat

from replication.errors import ReplicationError
from replication.runtime import files
from replication.runtime.files import write_atomically
from replication.runtime.notebooks import exhibits_by_notebook

SCORECARD = "figures/standard/claims.md"
DOCS = "guide reference running findings claims deviations results performance architecture"


def write_pages(exhibits: Path, source: Path) -> None:
    lessons = exhibits_by_notebook()
    for lesson in lessons:
        write_atomically(
            source / "notebooks" / lesson.name, _for_reading(exhibits / "notebooks" / lesson.name)
        )
    shutil.copytree(files.ROOT / "docs", source / "docs")
    shutil.copytree(
        exhibits, source / "exhibits", ignore=shutil.ignore_patterns("notebooks", "*.md")
    )
    write_atomically(source / "data/README.md", _read(files.ROOT / "data/README.md"))
    write_atomically(source / "gallery.md", _gallery(exhibits, lessons))

    # The docs speak of the committed scorecard, which a run at another profile does not replace.
    committed, own = _read(files.ROOT / SCORECARD), _read(exhibits / "claims.md")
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
    write_atomically(source / "docs/syllabus.txt", _read(files.ROOT / "docs/syllabus.md"))
    write_atomically(source / "index.md", "\n\n".join([syllabus, *contents]))


def _for_reading(executed: Path) -> str:
    """Without papermill's parameters, which hold local paths, and with the imports folded."""
    if not executed.is_file():
        raise ReplicationError(f"{executed} is missing; run make figures first")
    notebook = nbformat.read(executed, 4)
    if notebook.metadata.papermill.exception or not notebook.metadata.papermill.end_time:
        raise ReplicationError(f"{executed} did not run to its end; run make figures again")
    notebook.cells = [
        cell
        for cell in notebook.cells
        if not {"parameters", "injected-parameters"} & set(cell.metadata.get("tags", []))
    ]
    for cell in notebook.cells:
        if "start_run(globals())" in cell.source:
            cell.metadata.update(
                tags=["hide-input"], mystnb={"code_prompt_show": "Show the imports"}
            )
    notebook.metadata.pop("papermill")
    return nbformat.writes(notebook)


def _gallery(exhibits: Path, lessons: dict[Path, list[str]]) -> str:
    parts = [
        "# Gallery",
        "Every exhibit, with the numbers behind it. Click a picture to enlarge it.",
    ]
    for lesson, names in lessons.items():
        for name in (name for name in names if name != "claims"):
            parts.append(f"## `{name}`")
            if (exhibits / f"{name}.png").is_file():
                parts.append(f'![The figure {name}](exhibits/{name}.png){{width="100%"}}')
            else:
                parts.append(_read(exhibits / f"{name}.md"))
            kinds = (
                kind for kind in ("pdf", "tex", "csv") if (exhibits / f"{name}.{kind}").is_file()
            )
            links = [f"[{kind.upper()}](exhibits/{name}.{kind})" for kind in kinds]
            parts.append(" · ".join([f"[](notebooks/{lesson.name})", *links]))
    return "\n\n".join(parts)


def _toctree(caption: str, pages: list[str]) -> str:
    return "\n".join(["```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```"])


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")
