"""Keeping text as text in CSV, Markdown and LaTeX."""

import re

import pandas as pd

LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "·": r"$\cdot$",
    "×": r"$\times$",
    # Table 2's row names.
    "_τ": r"$_\tau$",
    "^48": "$^{48}$",
}


def for_csv(cell: object) -> object:
    """An apostrophe stops a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and re.match(
        r"\s*([=@]|[+-](?![\d.]+( \([^()]*\))?$))", cell
    )
    return f"'{cell}" if is_formula else cell


def for_markdown(text: str) -> str:
    return re.sub(r"([\\`*_|$<\[])", r"\\\1", " ".join(text.splitlines()))


def markdown_table(table: pd.DataFrame) -> str:
    rows = [table.columns, ["---"] * table.shape[1], *table.astype(str).to_numpy()]
    return "\n".join(f"| {' | '.join(map(for_markdown, row))} |" for row in rows)


def for_latex(text: str) -> str:
    pattern = "|".join(map(re.escape, sorted(LATEX, key=len, reverse=True)))
    return re.sub(pattern, lambda match: LATEX[match[0]], text)
