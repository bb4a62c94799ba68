"""A table as people really save it gives the clean table's values, or a message with the cause."""

import pytest

from replication.datasets.tables import read_table
from replication.errors import BadInput

CLEAN = "size,weight,Espèce\n1.5,-2,rosé\n0.25,3e2,red\n4,0.125,rosé\n"
FEATURES, LABELS = [[1.5, -2], [0.25, 300], [4, 0.125]], [1, 0, 1]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, label="Espèce"):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, label)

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
