"""Writing figures and tables, each with a footer that says what it rests on."""

import io
import textwrap
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from IPython.display import Image, Markdown
from matplotlib.figure import Figure
from tabulate import tabulate

from replication.runtime.files import write_atomically
from replication.runtime.run import Run

BOOKKEEPING = ["stand_in", "recorded"]
LATEX_SYMBOLS = {r"\_τ": r"$_\tau$", r"\^{}48": "$^{48}$", "·": r"$\cdot$", "×": r"$\times$"}


def footer(run: Run, evidence: pd.DataFrame, detail: str) -> str:
    """The profile, the data and weights behind `evidence`, and `detail`, such as counts."""
    scale = " (reduced scale)" if "data" in evidence and run.profile.name != "paper" else ""
    parts = [f"Profile {run.profile.name}{scale}"]
    parts += [
        ", ".join(evidence[role].unique()) for role in ("data", "weights") if role in evidence
    ]
    parts.append(detail)
    if "stand_in" in evidence and evidence.stand_in.any():
        parts.append("STAND-IN, not a replication")
    if "recorded" in evidence and evidence.recorded.any():
        parts.append("recorded results")
    return " · ".join(filter(None, parts))


def save_figure(
    run: Run,
    name: str,
    figure: Figure,
    numbers: pd.DataFrame,
    detail: str,
) -> Image:
    """Write `name`.png and .pdf, and the plotted `numbers` as .csv. Returns it for display."""
    write_table_csv(run.out / f"{name}.csv", numbers.drop(columns=BOOKKEEPING, errors="ignore"))
    return save_picture(run.out / name, figure, footer(run, numbers, detail))


def save_picture(stem: Path, figure: Figure, caption: str) -> Image:
    note = figure.text(
        0.5, -0.01, caption, ha="center", va="top", size=7, color="#505050", parse_math=False
    )
    # The footer is one line, unless that would make the figure wider.
    note.set_text(textwrap.fill(caption, int(22 * figure.get_figwidth())))
    for suffix, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
        figure.savefig(
            content := io.BytesIO(), format=suffix, bbox_inches="tight", metadata=metadata
        )
        write_atomically(stem.with_name(f"{stem.name}.{suffix}"), content.getvalue())
    note.remove()
    return Image(content.getvalue(), width=int(90 * figure.get_figwidth()))


def save_table(
    run: Run, name: str, table: pd.DataFrame, caption: str, number_format: Callable[[float], str]
) -> Markdown:
    """Write `name`.csv, .md and .tex. Returns it for display."""
    write_table_csv(run.out / f"{name}.csv", table.reset_index())
    cells = table.map(number_format).reset_index()
    layout = {"headers": "keys", "showindex": False, "disable_numparse": True}
    markdown = f"{tabulate(cells, tablefmt='github', **layout)}\n\n{caption}\n"
    write_atomically(run.out / f"{name}.md", markdown)

    body = tabulate(cells, tablefmt="latex_booktabs", **layout)
    note = tabulate([[caption]], tablefmt="latex").splitlines()[2].removesuffix(r"\\").strip()
    latex = f"{body}\n\n{{\\footnotesize {note}}}\n"
    for text, command in LATEX_SYMBOLS.items():
        latex = latex.replace(text, command)
    write_atomically(run.out / f"{name}.tex", latex)
    return Markdown(markdown)


def write_table_csv(path: Path, table: pd.DataFrame) -> None:
    write_atomically(path, table.to_csv(index=False, float_format="%.8g", lineterminator="\n"))
