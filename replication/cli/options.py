"""The options that several commands share."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from replication.errors import BadInput

RECORDED_PROFILES = ("standard", "paper")

Profile = Annotated[str, typer.Option(help="smoke, quick, standard or paper.")]
Data = Annotated[
    Path | None, typer.Option(envvar="REPLICATION_DATA", help="A folder of data; only read.")
]
Store = Annotated[Path | None, typer.Option(help="Where finished results are kept.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
Jobs = Annotated[
    int | None, typer.Option(help="Tasks at a time. Default: one a core, or one a GPU.")
]
Seed = Annotated[int, typer.Option(help="Every random number derives from it.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Ignore the committed records.")]
Tf32 = Annotated[bool, typer.Option("--tf32", help="Train, but never measure, with TF32.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Label = Annotated[
    str | None,
    typer.Option(help="A column's name or number, an array of the .npz, or an .npy file."),
]
Drop = Annotated[
    list[str] | None,
    typer.Option(help="A table's columns to leave out, by name or number, with commas."),
]
Inputs = Annotated[str | None, typer.Option(help="The array of inputs in an .npz.")]
Out = Annotated[Path, typer.Option(help="The folder to write to.")]


def require_writable(folder: Path) -> None:
    """Make `folder`, and find out before the work whether its results can be kept there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BadInput(f"cannot write to {folder}: {error.strerror}") from error
