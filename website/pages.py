"""The site's sources. They keep the repository's layout, so that the docs' own links hold."""

import base64
import re
import shutil
import zipfile
from pathlib import Path

import nbformat
import pandas as pd
from nbformat.v4 import new_markdown_cell

from replication.claims.report import headlines, totals
from replication.config import paths
from replication.publishing.notebooks import exhibits_by_notebook
from replication.store.files import write_atomically
from website.explorer import explorer, recorded_networks
from website.gallery import gallery, leading_to_the_gallery
from website.handouts import COURSE, write_course
from website.lessons import for_a_page
from website.playground import playground
from website.sliders import add_sliders

SCORECARD = "figures/standard/claims.md"
RESULTS = (
    f"[Scorecard](/{SCORECARD}) · [Report (PDF)](/figures/standard/report.pdf) · "
    "{{download}}`Every verdict (claims.csv) </{}/claims.csv>`"
)
FOLDED = {"parameters": "Show the settings", "imports": "Show the imports"}
DOWNLOAD = (
    'To run and change this lesson, download <a download="{}" href="{}">its notebook</a> and '
    "{{download}}`the course's zip <../downloads/{}.zip>` into one folder. "
    "The notebook's first cell installs the package from the zip."
)
STILL = "*This picture is a still. `make site` gives it sliders.*"
EXPLORER = (
    "Each point is a recorded network. Hover over one, or tap it, to see which. With a mouse, drag "
    "to zoom, and double-click to go back.\n\n{}\n\nThe networks that a filter leaves out turn "
    "grey. A cross at the right edge is a network whose NLC float64 cannot resolve. "
    "The {{ref}}`gallery <exhibit-nlc_fig2>` has the whole figure, its verdicts and its numbers."
)
OTHER_PAGES = ("data/README.md", "CHANGELOG.md")
DOCS = (
    "experiments guide diagnosis own-data reference running findings claims deviations results "
    "performance architecture"
)


def write_pages(exhibits: Path, source: Path, site: Path) -> None:
    """Sphinx's sources go to `source`, and the sliders' frames straight to `site`."""
    lessons = [exhibits / "notebooks" / lesson.name for lesson in exhibits_by_notebook()]
    networks = recorded_networks()
    figure_2 = EXPLORER.format(explorer(networks))
    course = write_course(source / "downloads", for_a_page(lessons[0]).metadata.profile)
    for lesson in lessons:
        page = _lesson(lesson, site, course, figure_2)
        write_atomically(source / "notebooks" / lesson.name, page)

    shutil.copytree(paths.ROOT / "docs", source / "docs")
    for folder, place in ((exhibits, "exhibits"), (paths.GALLERY, Path(SCORECARD).parent)):
        shutil.copytree(folder, source / place, ignore=shutil.ignore_patterns("notebooks", "*.md"))
    for name in OTHER_PAGES:
        write_atomically(source / name, _read(paths.ROOT / name))
    claims = pd.read_csv(exhibits / "claims.csv", keep_default_na=False)
    write_atomically(source / "gallery.md", gallery(exhibits, exhibits_by_notebook(), claims))

    # The docs speak of the committed scorecard, which a run at another profile does not replace.
    scorecards = {SCORECARD: _scorecard(paths.GALLERY, "Scorecard", "figures/standard")}
    if _read(exhibits / "claims.md") != _read(paths.ROOT / SCORECARD):
        scorecards["exhibits/claims.md"] = _scorecard(
            exhibits, "Scorecard of this build", "exhibits"
        )
    for name, page in scorecards.items():
        write_atomically(source / name, page)

    front = _read(Path(__file__).with_name("front.md")).format(
        results=RESULTS.format("exhibits"),
        explorer=figure_2,
        playground=playground(networks),
        totals=totals(claims),
        verdicts=leading_to_the_gallery(headlines(claims, "exhibits", only_main=True)),
        course=course.name,
    )
    contents = [
        _toctree("Course", ["docs/syllabus", *(f"notebooks/{each.stem}" for each in lessons)]),
        _toctree("Results", ["gallery", *scorecards]),
        _toctree("Reference", [*(f"docs/{name}" for name in DOCS.split()), *OTHER_PAGES]),
    ]
    write_atomically(source / "index.md", "\n\n".join([front, *contents]))


def _lesson(executed: Path, site: Path, course: Path, figure_2: str) -> str:
    """With its downloads and its sliders, and with the parameters and the imports folded."""
    notebook, cells = for_a_page(executed), []
    for number, cell in enumerate(notebook.cells):
        cells.append(cell)
        if cell.cell_type == "markdown":
            continue
        cell.metadata.mystnb = {"image": {"alt": cell.metadata.alt}}
        for tag in FOLDED.keys() & cell.metadata.tags:
            cell.metadata.tags, cell.metadata.mystnb.code_prompt_show = ["hide-input"], FOLDED[tag]
        moves = add_sliders(cell, site, f"_frames/{executed.stem}/{number}")
        if "course.explore(" in cell.source and not moves:
            cells.append(new_markdown_cell(STILL))
        if re.search(r'save_figure\(\s*run,\s*"nlc_fig2"', cell.source):
            cells.append(new_markdown_cell(f"### Explore it\n\n{figure_2}"))
    cells.insert(1, new_markdown_cell(_downloads(executed.name, course)))
    notebook.cells = cells
    return nbformat.writes(notebook)


def _downloads(name: str, course: Path) -> str:
    """The link holds the notebook itself. From a local page, Chrome would show a file as text."""
    notebook = zipfile.Path(course, f"{COURSE}/notebooks/{name}").read_bytes()
    address = f"data:application/x-ipynb+json;base64,{base64.b64encode(notebook).decode()}"
    return DOWNLOAD.format(name, address, COURSE)


def _scorecard(folder: Path, title: str, place: str) -> str:
    _, text = _read(folder / "claims.md").split("\n", 1)
    _, files = RESULTS.format(place).split(" · ", 1)
    return f"# {title}\n\n{files}\n{leading_to_the_gallery(text)}"


def _toctree(caption: str, pages: list[str]) -> str:
    return "\n".join(["```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```"])


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")
