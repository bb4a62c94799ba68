import json
import math

import pytest

from replication.config.paths import RECORDED
from replication.publishing.comparison import compare
from replication.store.records import Store

SEARCH = {"nlc": 2.0, "dbc": 1.0, "resolved": True, "test_error": 0.2, "step_size": 0.1}


def faults(recorded, recomputed):
    return [each.name for each in compare(recorded, recomputed) if not each.agrees]


@pytest.mark.parametrize(
    ("recorded", "change", "differs"),
    [
        (SEARCH, {"test_error": 0.3}, True),
        (SEARCH, {"test_error": 0.23, "step_size": 0.3, "engine": "compiled"}, False),
        (SEARCH | {"nlc": 500.0}, {"test_error": 0.3}, False),
        (SEARCH, {"nlc": 2.01}, True),
        (SEARCH | {"nlc": 1e9}, {"nlc": 3e9}, False),
        (SEARCH | {"resolved": False}, {"nlc": 9.0}, False),
        (SEARCH | {"resolved": False}, {"resolved": True}, True),
        ({"input_gvcs": 0.4e9}, {"input_gvcs": 0.4}, True),
        ({"unheard_of": 1.0}, {"unheard_of": 1.1}, True),
        ({"values": [1.0, math.nan]}, {}, False),
        ({"values": [1.0, math.nan]}, {"values": [1.0, 0.0]}, True),
        ({"rows": [{"module": "a"}]}, {"rows": [{"module": "b"}]}, True),
        ({"rows": [{}]}, {"rows": []}, True),
    ],
)
def test_tolerances(recorded, change, differs):
    assert bool(faults(recorded, recorded | change)) == differs


def test_the_errors_around_a_cure_may_move_as_they_do_between_processors():
    recorded = {"rows": [{"before": 0.91, "after": 0.068}]}
    for before, after, agrees in ((0.886, 0.07, True), (0.5, 0.068, False), (0.91, 0.5, False)):
        found = compare(recorded, {"rows": [{"before": before, "after": after}]})
        assert all(each.agrees for each in found) == agrees


def test_a_value_that_is_no_longer_computed_differs():
    assert faults({"nlc": 2.0}, {}) == ["nlc"]


@pytest.mark.parametrize("folder", sorted(RECORDED.glob("*/")), ids=lambda folder: folder.name)
def test_every_studys_record_agrees_with_itself_and_not_with_other_numbers(folder):
    result = Store(RECORDED, read_only=True).load(folder.name, min(folder.iterdir()).stem)["result"]
    assert faults(result, result) == []
    spoilt = {"parse_float": lambda x: 1e3 * float(x) + 1, "parse_int": lambda x: int(x) + 1}
    assert faults(result, json.loads(json.dumps(result), **spoilt))
