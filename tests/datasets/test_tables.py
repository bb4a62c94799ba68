"""A table as people really save it gives the clean table's values, or a message with the cause."""

import numpy as np
import pandas as pd
import pytest

from replication.datasets.tables import read_table
from replication.errors import BadInput

CLEAN = "size,weight,Espèce\n1.5,-2,rosé\n0.25,3e2,red\n4,0.125,rosé\n"
FEATURES, LABELS = [[1.5, -2], [0.25, 300], [4, 0.125]], [1, 0, 1]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, label="Espèce", drop=()):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, label, drop)

    return write_and_read


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": "".join(
        f'"{line}"\n' for line in EUROPEAN.replace(";", '","').split()
    ),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "title": "Wines; a survey\n\n" + CLEAN,
    "padded title": "Wines,,\n,,\n" + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "upper case": CLEAN.upper(),
    "mixed-case labels": CLEAN.replace("2,rosé", "2,Rosé"),
    "a full stop after a label": CLEAN.replace("2,rosé", "2,rosé."),
    "full-width letters": CLEAN.replace("2,rosé", "2,ｒosé"),
    "pandas index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.split())),
    "typographic minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_values(read, form):
    table = read(SAME[form])
    assert (table.features.tolist(), table.labels.tolist()) == (FEATURES, LABELS)


@pytest.mark.parametrize("header", ["", "a,b,c\n", "0,1,2\n"])
def test_a_label_by_number_with_or_without_a_header(read, header):
    table = read(header + CLEAN.partition("\n")[2], "3")
    assert (table.features.tolist(), table.classes) == (FEATURES, ["red", "rosé"])


def test_a_constant_column_is_kept_and_named(read):
    table = read("a,b,y\n1,7,0\n2,7,1.0\n3,7,1\n", "Y")
    assert (table.features[:, 1].tolist(), table.labels.tolist()) == ([7, 7, 7], [0, 1, 1])
    assert table.notes == ["Constant columns carry no information: b."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("3e2", ""), "row 3, column 'weight': '' is a missing value"),
        (CLEAN.replace("3e2", "NaN"), "row 3, column 'weight': 'NaN' is a missing value"),
        (CLEAN.replace("0.25", "tall"), "row 3, column 'size': 'tall' is not a plain number"),
        (CLEAN.replace("3e2", "3e999"), "too large"),
        (CLEAN.replace("red", ""), "row 3, column 'Espèce': the label '' is a missing"),
        (CLEAN.replace("red", "red,5"), "row 3 has more than the table's 3 columns"),
        (EUROPEAN.replace("3e2", "1.200"), "row 3, column 'weight'.*another decimal mark"),
        ('a,Espèce\n"1,200",x\n5,y\n', "decimal comma or a thousands separator"),
        ("a;Espèce\n1.250;x\n12.501;y\n", "row 2.*decimal point or a thousands separator"),
        ("a\tEspèce\n950\tx\n1.200\ty\n", "row 3.*decimal point or a thousands separator"),
        (CLEAN.replace("Espèce", "kind"), "the columns are size, weight, kind"),
        (CLEAN.partition("\n")[2], "no header; a number from 1 to 3"),
        (CLEAN.replace("size", "espèce"), "2 columns are named"),
        ("", "no rows"),
        (b"PK\x03\x04\0\0", "save it as CSV"),
    ],
)
def test_the_cause_is_named(read, content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


PEOPLE = "name,id,tall,age,y\nAda,7,True,36,a\nBo,3,FALSE,41,b\nCy,5,true,29,a\n"


def test_columns_are_left_out_as_the_error_advises_and_truth_is_a_number(read):
    with pytest.raises(BadInput, match=r"'Ada' is not a plain number.*--drop 'name'"):
        read(PEOPLE, "y")
    for drop in (["name,ID"], ["1", "id"]):
        assert read(PEOPLE, "y", drop).features.tolist() == [[1, 36], [0, 41], [1, 29]]
    with pytest.raises(BadInput, match="both the label and left out"):
        read(PEOPLE, "y", ["name,y"])


def test_a_column_that_counts_the_rows_is_warned_of(read):
    rows = "".join(f"{1000 + n},{n * 7 % 5},{n // 10}\n" for n in range(20))
    with pytest.warns(UserWarning, match="'id' only counts the rows") as said:
        read("id,x,y\n" + rows, "y")
    assert len(said) == 1


def test_na_is_a_class_among_names_and_missing_among_numbers(read):
    assert read("x,y\n1,EU\n2,NA\n", "y").classes == ["EU", "NA"]
    with pytest.raises(BadInput, match=r"row 3.*'NA' is a missing value"):
        read("x,y\n1,0\n2,NA\n", "y")


@pytest.mark.parametrize("shape", [(3000, 4), (3, 7000)])
@pytest.mark.parametrize("ragged", [False, True])
def test_long_and_wide_tables_are_read_to_the_bit(read, shape, ragged):
    rng = np.random.default_rng(0)
    values = rng.standard_normal(shape) * 10.0 ** rng.integers(-30, 30, shape)
    text = pd.DataFrame(values).add_prefix("f").to_csv(index=False)
    assert np.array_equal(read(text.rstrip() + "," * ragged, None).features, values)


def test_a_fault_far_down_is_named_by_its_line(read):
    with pytest.raises(BadInput, match="row 5003, column 'b': 'x'"):
        read("a,b\n\n" + "1,2\n" * 5000 + "1,x\n", None)


@pytest.mark.parametrize("text", ["a;b\n1.200;0.5\n950;2\n", "a,b\n1.200,1\n950.000,2\n"])
def test_a_point_that_the_file_shows_to_be_decimal_is_read_as_one(tmp_path, text):
    (path := tmp_path / "table.csv").write_text(text)
    assert read_table(path).features[:, 0].tolist() == [1.2, 950]
