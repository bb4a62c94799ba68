"""Holding a recomputed result to its record."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from replication.runtime.tasks import Result

CHAOTIC_NLC = 1e6  # rounding errors grow by about the NLC, and soon decide the gradient's details
ERROR_TOLERANCE = 0.05


class Comparison(NamedTuple):
    name: str
    recorded: Any
    recomputed: Any
    agrees: bool


def compare(recorded: Result, recomputed: Result) -> Iterator[Comparison]:
    """Hold a recomputed result to its record. `docs/results.md` gives the tolerances."""
    if "rows" in recorded:
        old, new = recorded["rows"], recomputed["rows"]
        yield Comparison("rows", len(old), len(new), len(old) == len(new))
        for pair in zip(old, new, strict=False):
            yield from compare(*pair)

    def exactly(name: str) -> Comparison:
        return Comparison(
            name, recorded[name], recomputed[name], recorded[name] == recomputed[name]
        )

    def near(name: str, relative: float = 0, absolute: float = 0) -> Comparison:
        old, new = recorded[name], recomputed[name]
        close = math.isclose(old, new, rel_tol=relative, abs_tol=absolute)
        return Comparison(name, old, new, close or (math.isnan(old) and math.isnan(new)))

    yield from map(exactly, recorded.keys() & {"resolved", "width", "dimensions", "flag"})
    if not recorded.get("resolved", True):
        return
    delicate = max(recorded.get("nlc", 1), recorded.get("dbc", 1)) > CHAOTIC_NLC
    for name in recorded.keys() & {"nlc", "gsc", "dbc", "gvcs", "nlc_tau", "weighted_nlc"}:
        yield near(name, relative=0.9 if delicate else 1e-3)
    if "region" in recorded:
        yield near("region", relative=0.9 if delicate else 0.1)
    if "affinity" in recorded:
        yield near("affinity", absolute=1e-3)
    if "mean_affinity" in recorded:  # of networks that may be chaotic
        yield near("mean_affinity", absolute=0.02)
    # Training in float32 is chaotic in all but the mildest networks, so only theirs must repeat.
    if "test_error" in recorded and recorded["nlc"] < 10 and recorded["dbc"] < 10:
        yield near("test_error", absolute=ERROR_TOLERANCE)
