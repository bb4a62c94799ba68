"""Writing figures and tables, each with a footer that says what it rests on."""

import io
import textwrap
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from IPython.display import Image, Markdown
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from replication.escaping import for_csv, for_latex, for_markdown, markdown_table
from replication.publishing.notebooks import captions
from replication.store.files import write_atomically
from replication.studies.nlc.fixed_width import INITIALISATIONS, TABLE_INPUTS
from replication.studies.run import Run

BOOKKEEPING = ["stand_in", "recorded", "changed"]
MOST_NAMES = 5


def footer(run: Run, evidence: pd.DataFrame, detail: str) -> str:
    """The profile, the data and weights behind `evidence`, `detail`, and whatever was changed."""
    parts = [f"Profile {run.profile.name}" + " (reduced scale)" * _is_reduced(run, evidence)]
    if "data" in evidence:
        parts.append(", ".join(evidence.data.dropna().unique()))
    parts += [_models(evidence), detail]
    if changes := run.changes:
        parts.append(f"CHANGED: {'; '.join(changes)}")
    if "stand_in" in evidence and evidence.stand_in.any():
        parts.append("STAND-IN, not a replication")
    if "recorded" in evidence and evidence.recorded.any():
        parts.append("recorded results")
    return " · ".join(filter(None, parts))


def _is_reduced(run: Run, evidence: pd.DataFrame) -> bool:
    """Under another profile, only the tables of untrained networks can have the paper's scale."""
    if "data" not in evidence or run.profile.name == "paper":
        return False
    all_inputs = "inputs" in evidence and evidence.inputs.ge(TABLE_INPUTS.at["paper"]).all()
    return not all_inputs or INITIALISATIONS(run) < INITIALISATIONS.at["paper"]


def _models(evidence: pd.DataFrame) -> str:
    """The names of the models whose weights come from elsewhere. The CSV says from where."""
    if "weights" not in evidence:
        return ""
    rows = evidence.dropna(subset="weights")
    if "model" not in rows:
        return ", ".join(rows.weights.unique())
    untrained = rows.weights.astype(str).str.endswith("(untrained)")
    alone = ~rows.model.isin(rows.model[~untrained])
    names = rows.model.mask(alone, rows.model + " (untrained)").unique()
    counted = f"{len(names)} models" + " (some or all untrained)" * bool(alone.any())
    twins = ", and untrained twins" * bool((untrained & ~alone).any())
    return (", ".join(names) if len(names) <= MOST_NAMES else counted) + twins


def save_figure(
    run: Run,
    name: str,
    figure: Figure,
    numbers: pd.DataFrame,
    detail: str,
    evidence: pd.DataFrame | None = None,
) -> Image:
    """Write `name`.png and .pdf, and the plotted `numbers` as .csv. Returns it for display.

    If the numbers only sum up a study's rows, give those as `evidence`, for the footer.
    """
    write_table_csv(run.out / f"{name}.csv", numbers.drop(columns=BOOKKEEPING, errors="ignore"))
    caption = footer(run, numbers if evidence is None else evidence, detail)
    as_recorded = run.profile.name == "standard" and not run.changes
    return save_picture(run.out / name, figure, caption, as_recorded)


def save_picture(stem: Path, figure: Figure, caption: str, as_recorded: bool = True) -> Image:
    """Below the figure stand its notebook's title and advice on reading it, and then `caption`.

    The advice was written for the recorded results, and says so under any others.
    """
    title, advice = captions().get(stem.name, ("", ""))
    advice = advice if as_recorded else f"As written for the recorded results: {advice}"
    notes, drop = [], 4.0  # points below the figure
    for text, size, colour in (
        (title and f"{_sentence(title)} {advice}", 8.5, "black"),
        (caption, 7, "#505050"),
    ):
        lines = textwrap.wrap(text, int(135 * figure.get_figwidth() / size))
        place = offset_copy(figure.transFigure, figure, y=-drop, units="points")
        style = {"ha": "center", "va": "top", "size": size, "color": colour, "parse_math": False}
        notes.append(figure.text(0.5, 0, "\n".join(lines), style, transform=place))
        drop += 1.25 * size * len(lines) + 3
    # Laying out is most of the cost of drawing, so it is done once for both files.
    figure.draw_without_rendering()
    layout, box = figure.get_layout_engine(), figure.get_tightbbox().padded(0.1)
    figure.set_layout_engine(None)
    for suffix, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
        figure.savefig(content := io.BytesIO(), format=suffix, bbox_inches=box, metadata=metadata)
        write_atomically(stem.with_name(f"{stem.name}.{suffix}"), content.getvalue())
    figure.set_layout_engine(layout)
    for note in notes:
        note.remove()
    return Image(content.getvalue(), width=int(90 * figure.get_figwidth()))


def _sentence(title: str) -> str:
    return title if title.endswith("?") else f"{title}."


def save_table(
    stem: Path, table: pd.DataFrame, caption: str, number_format: Callable[[float], str]
) -> Markdown:
    """Write `stem`.csv, .md and .tex. Returns the table for display."""
    table = table.reset_index()
    write_table_csv(stem.with_suffix(".csv"), table)
    cells = table.map(lambda cell: number_format(cell) if isinstance(cell, float) else str(cell))

    markdown = f"{markdown_table(cells)}\n\n{for_markdown(caption)}\n"
    write_atomically(stem.with_suffix(".md"), markdown)

    header, *rows = (" & ".join(map(for_latex, row)) + r" \\" for row in [cells, *cells.to_numpy()])
    begin = f"\\begin{{tabular}}{{l{'r' * (cells.shape[1] - 1)}}}"
    lines = [begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""]
    note = f"{{\\footnotesize {for_latex(caption)}}}\n"
    write_atomically(stem.with_suffix(".tex"), "\n".join([*lines, note]))
    return Markdown(markdown)


def write_table_csv(path: Path, table: pd.DataFrame) -> None:
    text = {
        name: table[name].map(for_csv) for name in table.select_dtypes(exclude=["number", "bool"])
    }
    table = table.assign(**text).rename(columns=for_csv)
    content = table.to_csv(index=False, float_format="%.8g", lineterminator="\n")
    write_atomically(path, content)
