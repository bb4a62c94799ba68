"""The `replication` command.

Each command imports what it needs when it runs, so that `--help` waits for no PyTorch.
"""

import os
import sys
import warnings

import typer

from replication.cli import diagnose, measure, replicate, study, verify
from replication.errors import BadInput, ReplicationError

INTERRUPTED = 130  # the status with which Typer answers Ctrl-C

app = typer.Typer(
    help="Measure how non-linear a model is, or replicate the two documents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (measure.signature, measure.nlc, diagnose.diagnose, study.study):
    app.command()(command)
for step in (replicate.figures, replicate.compute, replicate.plan, verify.verify, replicate.record):
    app.command()(step)
app.command()(verify.digests)


def main(arguments: list[str] | None = None) -> None:
    if not sys.stderr.isatty():  # transformers would redraw its bars in a log
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print("warning:", message, file=sys.stderr)
        try:
            app(arguments, prog_name="replication")
        except SystemExit as stop:
            if stop.code == INTERRUPTED:
                print("\nStopped. Finished results are kept for the next run.", file=sys.stderr)
            raise
        except (BadInput, OSError) as error:
            sys.exit(f"error: {' '.join(str(error).split())}")
        except ReplicationError as error:
            sys.exit(f"error: {error}")
