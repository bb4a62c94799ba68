"""The graph's check of itself, with an imitation of capturing so that it runs without a GPU."""

import pytest
import torch

from replication.training import replay


def counter():
    total = torch.zeros(1)
    return total, replay.Replay(lambda rows: total.add_(rows.sum()), [total])


def test_a_faithful_graph_is_kept_and_its_first_step_counts_once(monkeypatch):
    monkeypatch.setattr(replay, "capture", lambda step, rows: lambda rows: step(rows))
    total, step = counter()
    assert step.step_and_check(torch.ones(3)) is not step.step
    assert total == 3


def failing_capture(step, rows):
    raise RuntimeError("operation not permitted")


@pytest.mark.parametrize(
    ("capture", "reason"),
    [(lambda step, rows: lambda rows: step(2 * rows), "disagrees"), (failing_capture, "permitted")],
)
def test_a_faulty_graph_falls_back_with_a_warning(monkeypatch, capture, reason):
    monkeypatch.setattr(replay, "capture", capture)
    total, step = counter()
    with pytest.warns(UserWarning, match=reason):
        assert step.step_and_check(torch.ones(3)) is step.step
    assert total == 3
