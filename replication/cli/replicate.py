"""Commands that replicate the two documents. The Makefile calls them."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from replication.cli.options import Data, Device, Fresh, Jobs, Profile, Seed, Store, Tf32


def figures(
    exhibits: Annotated[list[str] | None, typer.Argument(help="Default: all of them.")] = None,
    profile: Profile = "quick",
    data: Data = None,
    store: Store = None,
    out: Annotated[Path | None, typer.Option(help="Default: figures/PROFILE.")] = None,
    device: Device = "auto",
    jobs: Jobs = None,
    seed: Seed = 0,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler, tcp://…")] = None,
    fresh: Fresh = False,
    tf32: Tf32 = False,
) -> None:
    """Run the notebooks and write their exhibits. An interrupted run goes on where it stopped."""
    from replication.runtime.notebooks import notebooks_for, run_notebook
    from replication.runtime.run import Run

    folders = {"data": data, "store": store, "out": out}
    parameters: dict[str, Any] = {
        **{name: str(path.expanduser().resolve()) for name, path in folders.items() if path},
        **{"profile": profile, "device": device, "jobs": jobs, "seed": seed},
        **{"scheduler": scheduler, "fresh": fresh, "tf32": tf32},
    }
    run = Run(**parameters)  # refuses bad settings before any kernel starts
    notebooks, start = notebooks_for(exhibits or []), time.monotonic()
    for number, path in enumerate(notebooks, start=1):
        minutes = (time.monotonic() - start) / 60
        print(f"[{number}/{len(notebooks)}, {minutes:.1f} min] {path.stem}", flush=True)
        run_notebook(path, parameters, run.out / "notebooks" / path.name)
    print(f"Exhibits are in {run.out}, after {(time.monotonic() - start) / 60:.1f} minutes.")


def plan(
    profile: Profile = "quick",
    data: Data = None,
    store: Store = None,
    device: Device = "auto",
    jobs: Jobs = None,
    seed: Seed = 0,
    fresh: Fresh = False,
    tf32: Tf32 = False,
) -> None:
    """Print the tasks done and left, and estimate the time from a short measurement."""
    from replication.records.plan import DryRun

    survey = DryRun(profile, data, store, None, device, jobs, seed, None, fresh, tf32)
    table = survey.plan()
    table["hours"] /= survey.jobs
    print(table.to_string(float_format="{:,.2f}".format, index_names=False))
    print(
        f"\n{table.done.sum():,} tasks done and {table.left.sum():,} left: roughly "
        f"{table.hours.sum():,.2f} hours with {survey.jobs} at a time on this machine.\n"
        "Diluted and float64 variants join the list once the results that choose them are there."
    )


def record(data: Data = None, store: Store = None, fresh: Fresh = False) -> None:
    """Replace the committed records with the finished results of the standard profile."""
    from replication.records.publishing import publish
    from replication.runtime import files
    from replication.runtime.run import Run
    from replication.studies.registry import all_tasks

    run = Run("standard", data, store, fresh=fresh)
    publish(run, all_tasks(run), files.RECORDED)
    print(f"{files.RECORDED} holds {len(list(files.RECORDED.glob('*/*.json')))} records.")
