"""The result store: one JSON file for each finished task. `docs/results.md` gives the format."""

import json
import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from replication.errors import ReplicationError
from replication.store.files import write_atomically

FORMAT = 1
FIELDS = {"format", "key", "study", "identity", "result", "cost", "provenance"}
OBJECTS = ("identity", "result", "cost", "provenance")

Record = dict[str, Any]


@dataclass(frozen=True)
class Store:
    """A folder of records. Several runs may share one, since each write is atomic."""

    folder: Path
    read_only: bool = False

    def path(self, study: str, key: str) -> Path:
        return self.folder / study / f"{key}.json"

    def save(self, record: Record) -> None:
        text = json.dumps(_encode(record), allow_nan=False)
        write_atomically(self.path(record["study"], record["key"]), text + "\n")

    def records(self, study: str = "*") -> Iterator[Record]:
        """Every record that is not damaged, or those of one study."""
        paths = sorted(self.folder.glob(f"{study}/*.json"))
        return filter(None, (self.load(path.parent.name, path.stem) for path in paths))

    def load(self, study: str, key: str) -> Record | None:
        """The record, or None. A damaged one is named and set aside, to be computed again."""
        path = self.path(study, key)
        try:
            return _parse(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValueError as error:
            if self.read_only:
                raise ReplicationError(f"{path} is damaged ({error}); restore it") from error
            aside = path.with_suffix(".damaged")
            print(f"{path} is damaged ({error}); set aside as {aside.name}", file=sys.stderr)
            with suppress(FileNotFoundError):  # another run got there first
                path.replace(aside)
            return None


def requests_in(records: Iterable[Record]) -> set[str]:
    """The names of the sources that `records` rest on."""
    return {each["request"] for one in records for each in one["identity"]["sources"].values()}


def _parse(path: Path) -> Record:
    record = json.loads(content := path.read_bytes())
    if b'NaN"' in content or b'Infinity"' in content:
        record = _decode(record)
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise ValueError("it is not a record")
    if record["format"] > FORMAT:
        raise ReplicationError(f"{path} has format {record['format']}; upgrade to read it")
    if missing := FIELDS - record.keys():
        raise ValueError(f"it lacks {', '.join(sorted(missing))}")
    if (record["study"], record["key"]) != (path.parent.name, path.stem):
        raise ValueError("it belongs to another task")
    for name in OBJECTS:
        if not isinstance(record[name], dict):
            raise ValueError(f"its {name} is {json.dumps(record[name])[:20]}")
    rows = record["result"].get("rows", [])
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise ValueError("its rows are not a table")
    return record


def _encode(value: Any) -> Any:
    """JSON has no NaN or infinity, so they are stored as strings."""
    if isinstance(value, dict):
        return {key: _encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _decode(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_decode(item) for item in value]
    return float(value) if value in ("NaN", "Infinity", "-Infinity") else value
