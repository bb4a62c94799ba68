"""Results and progress, as a terminal shows them."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
from torch import nn
from tqdm import tqdm

from replication.plots.tables import four_digits
from replication.probing.models import main_output


def plain_table(table: pd.DataFrame) -> str:
    return table.to_string(index=False, float_format=four_digits)


def print_json(content: dict[str, Any]) -> None:
    def plain(value: Any) -> Any:
        if isinstance(value, pd.DataFrame):
            return [plain(row) for row in value.to_dict("records")]
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(plain(content), indent=2, allow_nan=False))


@contextmanager
def progress_of(module: nn.Module, description: str, total: int) -> Iterator[None]:
    """A bar that moves as samples pass through `module` or a copy of it."""
    with tqdm(total=total, desc=description, unit=" samples", leave=False, delay=1) as bar:

        def advance(_: nn.Module, __: object, output: object) -> None:
            bar.update(min(len(main_output(output)), total - bar.n))

        with nn.Module.register_forward_hook(module, advance):  # a scripted module hides its own
            yield
