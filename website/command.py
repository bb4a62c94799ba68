"""Running a function of this folder as a command."""

import sys
from collections.abc import Callable

import typer

from replication.errors import ReplicationError


def run_command(function: Callable[..., None]) -> None:
    """An error that the user can act on is one line."""
    try:
        typer.run(function)
    except (ReplicationError, OSError) as error:
        sys.exit(f"error: {error}")
