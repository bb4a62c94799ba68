"""The lessons' exercises: their answers, and the cells that check a student's."""

import re
import symtable

import nbformat
import numpy as np
import pytest
import torch

from replication import course
from replication.course.checks import WrongAnswer
from replication.publishing.notebooks import exhibits_by_notebook
from tests.lessons import check_of, fenced_code, parameters_of, tagged
from website.assignments import GAP, exercises_of

NUMBER = re.compile(r"-?\d+(?:\.(\d*))?")


@pytest.fixture(params=exhibits_by_notebook(), ids=lambda path: path.stem)
def lesson(request):
    return nbformat.read(request.param, 4)


def after_the_imports(lesson):
    exec(tagged(lesson, "imports")[0].source, namespace := parameters_of(lesson))
    return namespace


def test_each_answer_needs_only_the_imports_is_right_and_prints_what_it_shows(lesson, capsys):
    (*answers, suggestion), imported = tagged(lesson, "solution"), after_the_imports(lesson)
    for cell in [*answers, suggestion] if fenced_code(suggestion.source) else answers:
        (code,), (shown,) = fenced_code(cell.source), fenced_code(cell.source, "text")
        assert cell.source.startswith("<details>")
        assert "assert " in check_of(cell)
        exec(f"{code}\n{check_of(cell)}", dict(imported))

        printed = capsys.readouterr().out
        assert NUMBER.sub(" ", printed).split() == NUMBER.sub(" ", shown).split()
        for found, stated in zip(NUMBER.finditer(printed), NUMBER.finditer(shown), strict=True):
            last_digit = 1.01 * 10 ** -len(stated[1]) if stated[1] else 0  # may round otherwise
            assert float(found[0]) == pytest.approx(float(stated[0]), 0.03, last_digit), printed


def test_two_or_more_say_whether_they_are_right_and_never_stop_the_lesson(lesson, capsys):
    exercises, imported = exercises_of(lesson), after_the_imports(lesson)
    assert len(exercises) >= 2
    for exercise in exercises:
        mistake = exercise.answer.replace(*exercise.solution.metadata.mistake)
        hidden = "\n    ".join(["with course.check() as expect:", *exercise.test.metadata.hidden])
        for body, test, verdict in (
            (GAP, exercise.test.source, r"Not done yet\..*\n"),
            (exercise.answer, exercise.test.source, r"Right\.\n"),
            (mistake, exercise.test.source, r"Not right yet\. Expected .*\nHint: .+\n"),
            (mistake, hidden, r"Not right yet\. Expected .*\n"),
        ):
            exec(f"{exercise.stub.source.replace(GAP, body)}\n{test}", dict(imported))
            said = capsys.readouterr().out
            assert re.fullmatch(verdict, said), f"{exercise.name}: {said}"


def test_no_exercise_overwrites_a_variable_that_the_lessons_cells_share(lesson):
    def scope(code):
        return symtable.symtable(code, "cell", "exec")

    def read_from_outside(table):
        own = {s.get_name() for s in table.get_symbols() if s.is_global() and not s.is_local()}
        return own.union(*map(read_from_outside, table.get_children()))

    exercises = [*tagged(lesson, "stub"), *tagged(lesson, "test")]
    cells = [c for c in lesson.cells if c.cell_type == "code" and c not in exercises]
    shared = set().union(*(read_from_outside(scope(cell.source)) for cell in cells))
    answers = [code for cell in tagged(lesson, "solution") for code in fenced_code(cell.source)]
    for code in [*answers, *(cell.source for cell in exercises)]:
        written = {each.get_name() for each in scope(code).get_symbols() if each.is_assigned()}
        assert not written & shared


@pytest.mark.parametrize(
    ("found", "expected", "fault"),
    [
        (None, 1, "lack a `return`"),
        (np.nan, 1, "Expected 1, and got nan"),
        (np.ones(3), 1, r"Expected a single value, and got the shape \(3,\)"),
        (torch.tensor([1, 2.1], requires_grad=True), (1, 2), r"got \[1 2.1\]"),
        ("1", 1, "got '1'"),
        (0, "differs", "Expected 'differs'"),
        (abs, 1, "got <built-in function abs>"),
    ],
)
def test_a_check_says_what_is_wrong(found, expected, fault):
    with pytest.raises(WrongAnswer, match=fault), course.check(strict=True) as expect:
        expect(found, expected)


def test_a_check_leaves_the_students_own_error_to_its_traceback(capsys):
    with pytest.raises(ZeroDivisionError), course.check() as expect:
        expect(1 / 0, 1)
    assert not capsys.readouterr().out
