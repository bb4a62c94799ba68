"""What every lesson promises its reader, and the filled-in copies."""

import ast

import nbformat
import papermill
import pytest

from replication.config import paths
from replication.errors import BadInput
from replication.publishing.notebooks import PARAMETERS, Notebook, exhibits_by_notebook
from replication.publishing.parameters import assigned_names, start_run
from replication.studies.registry import sizes_in
from tests.lessons import parameters_of, tagged
from website.lessons import FOLDER

each_lesson = pytest.mark.parametrize("path", exhibits_by_notebook(), ids=lambda path: path.stem)


@each_lesson
def test_it_begins_with_the_settings_of_its_studies_and_its_run_takes_them(path, new_run):
    lesson, notebook = Notebook.read(path), nbformat.read(path, 4)
    assert list(papermill.inspect_notebook(path)) == [*lesson.settings, *PARAMETERS]
    run = new_run()
    run.tasks(None if "all" in lesson.studies else lesson.studies)
    sizes = sizes_in() if "all" in lesson.studies else run.sizes_read
    read = {size.setting.name for size in sizes if size.setting}
    if path.stem.endswith("mean_field"):  # whose theory is for the paper's networks alone
        read -= {"family", "repeats"}
    assert read <= set(lesson.settings)

    for name in lesson.settings:
        with pytest.raises(BadInput, match="'no such thing'"):
            exec(
                tagged(notebook, "imports")[0].source,
                parameters_of(notebook) | {name: "no such thing"},
            )


@each_lesson
def test_no_cell_can_stop_a_reader_show_an_answer_or_overwrite_a_parameter(path):
    notebook = nbformat.read(path, 4)
    parameters, *others = (cell for cell in notebook.cells if cell.cell_type == "code")
    for cell in others:
        assert not cell.outputs
        assert not cell.execution_count
        assert not any(isinstance(node, ast.Assert) for node in ast.walk(ast.parse(cell.source)))
        assert not set(assigned_names(cell.source)) & set(assigned_names(parameters.source))
    assert {cell.cell_type for cell in tagged(notebook, "solution")} == {"markdown"}
    assert len(tagged(notebook, "exercise")) >= 3
    assert len(tagged(notebook, "solution")) == 4  # the last is that of "Try this"
    assert notebook.cells[-2] in tagged(notebook, "solution")
    assert len(tagged(notebook, "try")) == 1
    assert tagged(notebook, "references") == notebook.cells[-1:]


def test_a_misspelt_parameter_is_refused_in_the_cell_and_from_papermill():
    injected = papermill.translators.PythonTranslator.codify({"profil": "smoke"})
    with pytest.raises(BadInput, match="'profil'; choose from: profile, data"):
        start_run({"In": ["", injected]}, ())

    def start(line):
        cell = "\n".join([line, "architectures = None", *(f"{name} = 0" for name in PARAMETERS)])
        namespace = parameters_of(nbformat.read(next(iter(exhibits_by_notebook())), 4))
        return start_run(namespace | {"In": [cell], "architectures": None}, "architectures")

    assert start("height = 0.5").changes == []
    with pytest.raises(BadInput, match=r"no setting 'models'\. Choose from: architectures"):
        start("models = 'published'")
    slips = {"architecture": "architectures", "Seed": "seed", "sede": "seed", "PROFILE": "profile"}
    for slip, meant in slips.items():
        with pytest.raises(BadInput, match=f"no setting '{slip}'. Did you mean '{meant}'"):
            start(f"{slip} = 1")
    with pytest.raises(BadInput, match=r"'sede'.*'PROFILE'"):
        start("sede = 1\nPROFILE = 1")


@each_lesson
def test_the_filled_in_copy_has_the_lessons_own_cells_and_its_pictures(path):
    filled = nbformat.read(FOLDER / path.name, 4)
    profiles = ('\nprofile = "quick"', '\nprofile = "standard"')
    sources = [cell.source.replace(*profiles) for cell in nbformat.read(path, 4).cells]
    assert [cell.source for cell in filled.cells[1:]] == sources, "run make lessons"
    outputs = [each for cell in filled.cells for each in cell.get("outputs", [])]
    assert any("image/png" in each.get("data", ()) for each in outputs)
    assert str(paths.ROOT) not in nbformat.writes(filled)


def test_the_filled_in_copies_stay_small():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 10_000_000
