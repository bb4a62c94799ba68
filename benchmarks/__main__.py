"""Run the benchmarks, print their ratios and write build/bench.json."""

import json
import time
import warnings
from collections.abc import Iterator
from typing import Annotated

import torch
import typer

from benchmarks import affinity, own_models, scaling, search, signatures
from benchmarks.harness import Outcome
from replication.config import paths
from replication.errors import require_one_of
from replication.execution.devices import device_name, one_thread, resolve_device
from replication.store.files import write_atomically

GROUPS = ("search", "large", "affinity", "signatures", "scaling", "nlc", "own")


def outcomes(groups: list[str], device: torch.device) -> Iterator[Outcome]:
    with one_thread():  # as in a task
        if "search" in groups:
            yield from search.small_networks(device)
        if "large" in groups:
            yield from search.large_networks(device)
        if "affinity" in groups:
            yield from affinity.scores()
        if "own" in groups:
            yield from own_models.costs()
    if "signatures" in groups:
        yield from signatures.whole_signatures()
    if "scaling" in groups:
        yield from scaling.growth()
    if "nlc" in groups:
        yield from signatures.nlc_memory()


def main(
    groups: Annotated[list[str] | None, typer.Argument()] = None, device: str = "auto"
) -> None:
    """Run the named groups, or all. The first two use the device; the rest, the CPU."""
    for group in groups or []:
        require_one_of("group", group, GROUPS)
    warnings.filterwarnings("error", "the .* engine does not have")  # or autograd would be timed
    target, results, start = resolve_device(device), [], time.perf_counter()
    print(f"torch {torch.__version__} on {device_name(target)}; higher ratios are better")
    for case, ratio, goal, detail in outcomes(groups or list(GROUPS), target):
        verdict = "met" if ratio >= goal else "MISSED"
        print(f"{case:46}{ratio:9.2f}  target {goal:<7.4g}{verdict:8}{detail}", flush=True)
        results.append({"case": case, "ratio": ratio, "target": goal, "detail": detail})
    write_atomically(paths.BUILD / "bench.json", json.dumps(results, indent=2) + "\n")
    print(f"{(time.perf_counter() - start) / 60:.1f} minutes in all")


if __name__ == "__main__":
    typer.run(main)
