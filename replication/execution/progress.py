"""One bar for a list of work, or a few plain lines where nobody is watching it."""

import sys
import time

from IPython import get_ipython
from tqdm import tqdm

LAYOUT = "{desc}: {percentage:3.0f}%|{bar:20}| {elapsed} gone, {remaining} left{postfix}"
QUIET_SECONDS = 60  # between the lines of a log


class ProgressBar:
    """Counts tasks, and judges the time that is left by their `weights`."""

    def __init__(self, title: str):
        self.done = self.total = 0
        self.printed = time.monotonic()
        self.watched = sys.stderr.isatty() or someone_is_there()
        self.bar = tqdm(
            total=0,
            desc=title,
            bar_format=LAYOUT,
            smoothing=0,
            mininterval=1,
            delay=1,
            disable=not self.watched,
        )
        self.title, self.started, self.weight, self.weight_done = title, self.printed, 0.0, 0.0

    def expect(self, weights: list[float]) -> None:
        self.total += len(weights)
        self.weight += sum(weights)
        self.bar.total = self.weight * (1 + 1e-9)  # rounding must not take the bar past its end

    def advance(self, weight: float) -> None:
        self.done, self.weight_done = self.done + 1, self.weight_done + weight
        self.bar.set_postfix_str(f"{self.done}/{self.total} tasks", refresh=False)
        self.bar.update(weight)
        if not self.watched and time.monotonic() > self.printed + QUIET_SECONDS:
            self._print_line()

    def say(self, message: str) -> None:
        self.bar.write(message, file=sys.stderr)

    def close(self) -> None:
        self.bar.close()
        if not self.watched and self.done:
            self._print_line()

    def _print_line(self) -> None:
        self.printed, share = time.monotonic(), self.weight_done / self.weight
        gone = self.printed - self.started
        left = f", about {in_words(gone / share - gone)} left" if self.done < self.total else ""
        counts = f"{share:.0%}, {self.done}/{self.total} tasks"
        print(f"{self.title}: {counts}, {in_words(gone)} gone{left}", file=sys.stderr, flush=True)


def in_words(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def someone_is_there() -> bool:
    """JupyterLab offers the kernel a keyboard, and papermill does not."""
    shell = get_ipython()
    return hasattr(shell, "kernel") and shell.get_parent()["content"].get("allow_stdin", False)
