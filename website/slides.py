"""`python -m website.slides EXHIBITS OUT` writes a reveal.js deck for each executed lesson."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import nbformat
from nbconvert import SlidesExporter
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from replication.publishing.notebooks import exhibits_by_notebook
from replication.store.files import write_atomically
from website.command import run_command
from website.lessons import for_a_page

MOST_CHARACTERS = 750  # of the paragraphs that share a slide
LEFT_OUT = {"parameters", "imports"}
KEPT_WHOLE = {"solution", "try"}  # whose blank lines may lie inside code
STYLE = """<style>
.reveal .jp-RenderedHTMLCommon { font-size: 24px; }
.reveal .jp-RenderedHTMLCommon h1 { font-size: 2em; }
.reveal .jp-RenderedHTMLCommon table, .reveal .highlight pre { font-size: 17px !important; }
.reveal .jp-RenderedImage img { width: 100%; max-height: 620px; object-fit: contain; }
.reveal .slides section:not(.stack) { max-height: 100%; overflow-y: auto; }
</style></head>"""


def write_decks(exhibits: Path, out: Path) -> None:
    """Write a deck to OUT for each lesson that `make figures` executed into EXHIBITS."""
    exporter = SlidesExporter(
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
        reveal_number="c/t",
        reveal_transition="none",
        reveal_width="1200",
    )
    for lesson in exhibits_by_notebook():
        deck = as_slides(for_a_page(exhibits / "notebooks" / lesson.name))
        page, _ = exporter.from_notebook_node(deck, {"metadata": {"name": lesson.stem}})
        write_atomically(out / f"{lesson.stem}.html", page.replace("</head>", STYLE, 1))
    print(f"The decks are in {out.resolve()}")


def as_slides(lesson: NotebookNode) -> NotebookNode:
    """Prose and results run from left to right. Code and answers lie below them."""
    cells = (c for c in lesson.cells if not LEFT_OUT & set(c.metadata.tags))
    slides = []
    for kind, slide in chain.from_iterable(map(_slides_of, cells)):
        slide.metadata["slideshow"] = {"slide_type": kind}
        slides.append(slide)
    return nbformat.v4.new_notebook(cells=slides, metadata=lesson.metadata)


def _slides_of(cell: NotebookNode) -> Iterator[tuple[str, NotebookNode]]:
    if "stub" in cell.metadata.tags:
        yield "-", new_code_cell(cell.source)  # on the slide of its question
    elif cell.cell_type == "code":
        if shown := [each for each in cell.outputs if each.output_type != "stream"]:
            metadata = {"transient": {"remove_source": True}, "alt": cell.metadata.alt}
            yield "slide", new_code_cell(outputs=shown, metadata=metadata)
        yield "subslide", new_code_cell(cell.source)
    elif KEPT_WHOLE & set(cell.metadata.tags):
        text = cell.source.replace("<details>", "<details open>")
        yield "subslide" if "solution" in cell.metadata.tags else "slide", new_markdown_cell(text)
    else:
        yield from (("slide", new_markdown_cell(text)) for text in _pages(cell.source))


def _pages(text: str) -> list[str]:
    """A heading starts a page. A formula or a list stays with the paragraph that leads to it."""
    pages: list[str] = []
    for paragraph in text.split("\n\n"):
        page = pages[-1] if pages else ""
        only_a_heading = page.startswith("#") and "\n" not in page
        tied = only_a_heading or paragraph.startswith(("$$", "- "))
        fits = len(page) + len(paragraph) <= MOST_CHARACTERS
        inside_code = page.count("```") % 2
        if inside_code or (page and not paragraph.startswith("#") and (tied or fits)):
            pages[-1] += f"\n\n{paragraph}"
        else:
            pages.append(paragraph)
    return pages


if __name__ == "__main__":
    run_command(write_decks)
