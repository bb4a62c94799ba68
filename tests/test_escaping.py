import pandas as pd
import pytest

from replication.escaping import for_csv, for_latex, for_markdown
from replication.publishing.exhibits import write_table_csv


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+A1", "-1+A1", " =A1"])
def test_a_formula_becomes_text(text):
    assert for_csv(text) == f"'{text}"


@pytest.mark.parametrize("cell", ["relu", "-0.96", "-0.9 (-1.0 to -0.8; n = 5)", -3, ""])
def test_other_cells_stay_as_they_are(cell):
    assert for_csv(cell) == cell


def test_markdown_and_latex():
    assert for_markdown("$a_b|c$") == r"\$a\_b\|c\$"
    assert for_latex(r"$a_b|c$ \x 5%") == r"\$a\_b\textbar{}c\$ \textbackslash{}x 5\%"


def test_a_columns_name_stays_text_in_a_written_table(tmp_path):
    write_table_csv(tmp_path / "table.csv", pd.DataFrame({"=1+1": ["=A1"], "=2": [-2.5]}))
    assert (tmp_path / "table.csv").read_text() == "'=1+1,'=2\n'=A1,-2.5\n"
