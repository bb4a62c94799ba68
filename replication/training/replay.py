"""Replaying a step as a CUDA graph, which turns hundreds of tiny launches into one."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

Step = Callable[[Tensor], None]

_ONE_CAPTURE_AT_A_TIME = threading.Lock()
_thread = threading.local()


@contextmanager
def own_stream(device: torch.device) -> Iterator[None]:
    """Work on this thread's own CUDA stream. Graphs cannot be captured on the default one."""
    if device.type != "cuda":
        yield
        return
    streams = vars(_thread).setdefault("streams", {})
    if device not in streams:
        streams[device] = torch.cuda.Stream(device)
    outer, stream = torch.cuda.current_stream(device), streams[device]
    stream.wait_stream(outer)
    try:
        with torch.cuda.device(device), torch.cuda.stream(stream):
            yield
    finally:
        outer.wait_stream(stream)


class Replay:
    """Calls `step(rows)`, whose only effect is to update the tensors of `state` in place.

    On CUDA, the first call with each number of rows runs the step both eagerly and as a graph.
    If the two agree, later calls replay the graph; if not, they stay eager, with a warning.
    """

    def __init__(self, step: Step, state: list[Tensor]):
        self.step, self.state = step, state
        self.steps: dict[int, Step] = {}

    def __call__(self, rows: Tensor) -> None:
        if not rows.is_cuda:
            self.step(rows)
        elif len(rows) in self.steps:
            self.steps[len(rows)](rows)
        else:
            self.steps[len(rows)] = self.step_and_check(rows)

    def step_and_check(self, rows: Tensor) -> Step:
        """Take one step, and return the fastest way to take more that reproduces it."""
        before = [tensor.clone() for tensor in self.state]
        self.step(rows)
        expected = [tensor.clone() for tensor in self.state]
        try:
            replay = capture(self.step, rows)
        except RuntimeError as error:
            fault = f"could not be captured ({error})"
        else:
            self._restore(before)
            replay(rows)
            if all(map(_same, self.state, expected)):
                return replay
            fault = "disagrees with the eager step"
        warnings.warn(f"the CUDA graph {fault}; training goes on eagerly", stacklevel=2)
        self._restore(expected)
        return self.step

    def _restore(self, values: list[Tensor]) -> None:
        for tensor, value in zip(self.state, values, strict=True):
            tensor.copy_(value)


def capture(step: Step, rows: Tensor) -> Step:
    """`step` as a graph. Not by `torch.cuda.graph`, which stalls every other thread's stream."""
    graph, fixed_rows = torch.cuda.CUDAGraph(), rows.clone()
    # A thread replays one graph at a time, so all of its graphs can share their scratch memory.
    latest = vars(_thread).setdefault("latest_graphs", {})
    pool = latest[rows.device].pool() if rows.device in latest else None
    with _ONE_CAPTURE_AT_A_TIME:
        graph.capture_begin(pool=pool, capture_error_mode="thread_local")
        try:
            step(fixed_rows)
        finally:
            graph.capture_end()
    latest[rows.device] = graph

    def replay(rows: Tensor) -> None:
        fixed_rows.copy_(rows)
        graph.replay()

    return replay


def _same(found: Tensor, expected: Tensor) -> bool:
    return torch.allclose(found, expected, rtol=1e-5, atol=1e-8, equal_nan=True)
