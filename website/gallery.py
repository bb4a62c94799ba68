"""The site's page of exhibits: an index, and then each exhibit with its files."""

from collections.abc import Iterable
from pathlib import Path

from replication.publishing.notebooks import Notebook

DOWNLOADS = ("png", "pdf", "tex", "csv")
INTRODUCTION = "Every exhibit, with the numbers behind it. Click a picture to enlarge it."


def gallery(folder: Path, lessons: Iterable[Path]) -> str:
    """In Markdown, for the exhibits that `make figures` wrote to `folder`."""
    index, sections = ["| Lesson | Exhibits |", "| --- | --- |"], []
    for lesson in lessons:
        exhibits, origin = Notebook.read(lesson).exhibits, f"[](notebooks/{lesson.name})"
        links = [f"{{ref}}`exhibit-{name}`" for name in exhibits]
        index.append(f"| {origin} | {' · '.join(links)} |")
        for name, (title, how_to_read) in exhibits.items():
            sections += [f"(exhibit-{name})=\n## {title}", how_to_read]
            sections.append(_shown(folder, name, title, how_to_read))
            kinds = (kind for kind in DOWNLOADS if (folder / f"{name}.{kind}").is_file())
            files = [f"{{download}}`{kind.upper()} <exhibits/{name}.{kind}>`" for kind in kinds]
            sections.append(" · ".join([origin, f"`make {name}`", *files]))
    return "\n\n".join(["# Gallery", INTRODUCTION, "\n".join(index), *sections])


def picture(name: str, title: str, how_to_read: str) -> str:
    return f'![{title}. {how_to_read}](exhibits/{name}.png){{width="100%"}}'


def _shown(folder: Path, name: str, title: str, how_to_read: str) -> str:
    if name == "claims":
        return "The [scorecard](figures/standard/claims.md) has a page of its own."
    if (folder / f"{name}.png").is_file():
        return picture(name, title, how_to_read)
    return (folder / f"{name}.md").read_text(encoding="utf-8")
