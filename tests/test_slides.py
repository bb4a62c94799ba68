import nbformat
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from replication.config import paths
from website.slides import write_decks

LONG = "word " * 100


def test_prose_and_results_are_slides_with_their_code_and_answers_below(tmp_path, monkeypatch):
    result = new_output("execute_result", {"text/markdown": "It is 7."}, execution_count=1)
    cells = [
        (new_markdown_cell(f"# Title\n\n## One\n\nA {LONG}\n\nB {LONG}\n\n$$x{' ' * 400}$$"), []),
        (new_code_cell("seed = 0"), ["parameters"]),
        (new_code_cell("measure()", outputs=[result]), []),
        (new_markdown_cell("Question"), []),
        (new_code_cell("def f(): ..."), ["stub"]),
        (new_code_cell("# Your work"), ["exercise"]),
        (new_markdown_cell(f"<details>Answer\n\n{LONG}\n\n{LONG}</details>"), ["solution"]),
    ]
    for cell, tags in cells:
        cell.metadata.tags = tags
    ran = {"exception": None, "end_time": "now", "parameters": {"profile": "smoke"}}
    metadata = {"papermill": ran}
    lesson = new_notebook(cells=[cell for cell, _ in cells], metadata=metadata)
    monkeypatch.setattr(paths, "NOTEBOOKS", tmp_path / "notebooks")
    paths.NOTEBOOKS.mkdir()
    nbformat.write(lesson, paths.NOTEBOOKS / "01_lesson.ipynb")

    write_decks(tmp_path, tmp_path / "decks")
    deck = BeautifulSoup((tmp_path / "decks/01_lesson.html").read_bytes(), "html.parser")
    slides = [
        [" ".join(each.text.replace("word", "").split()) for each in column.select("section")]
        for column in deck.select(".slides > section")
    ]
    assert slides == [
        ["Title"], ["One A"], ["B $$x $$"], ["It is 7.", "measure()"],
        ["Question def f(): ...", "Answer"],
    ]  # fmt: skip
