"""The command that checks the committed records."""

from typing import Annotated

import typer

from replication.cli.options import Data, Device
from replication.errors import ReplicationError


def verify(
    data: Data = None,
    device: Device = "auto",
    count: Annotated[int, typer.Option(min=1, help="How many records.")] = 6,
    seed: Annotated[int | None, typer.Option(min=0, help="Chooses them. Default: random.")] = None,
) -> None:
    """Compute a random few of the committed records again, and compare."""
    import numpy as np

    from replication.records import verification
    from replication.runtime.run import Run

    seed = int(np.random.default_rng().integers(10**6)) if seed is None else seed
    print(f"Verifying {count} records; SEED={seed} chooses these again.", flush=True)
    run, outcomes = Run("standard", data, device=device), []
    for task, comparisons, skipped in verification.verify(run, count, np.random.default_rng(seed)):
        faults = [each for each in comparisons if not each.agrees]
        outcomes.append("skipped" if skipped else "DIFFERS" if faults else "agrees")
        compared = ", ".join(sorted({each.name for each in comparisons}))
        print(f"{outcomes[-1]}: {task}: {skipped or f'compared {compared}'}", flush=True)
        for fault in faults:
            print(f"  {fault.name}: recorded {fault.recorded}, recomputed {fault.recomputed}")
    if "DIFFERS" in outcomes:
        raise ReplicationError(f"{outcomes.count('DIFFERS')} of {count} records differ")
    if "agrees" not in outcomes:
        raise ReplicationError("no record could be checked; give DATA or connect to a network")
    print(f"{outcomes.count('agrees')} agree and {outcomes.count('skipped')} were skipped.")
