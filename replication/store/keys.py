"""The keys of records, and the names that they give to data and weights."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple, Protocol


class Source(Protocol):
    """A frozen dataclass that asks for something with a `label` and a `fingerprint`.

    If what it asks for can change while Python runs, it also has `stamp()`, which changes then.
    """

    def load(self, locations: Any) -> Any: ...

    def stand_in(self) -> Any: ...


class Description(NamedTuple):
    label: str
    fingerprint: str
    stand_in: bool = False


def key_of(study: str, identity: Mapping[str, Any]) -> str:
    """The name of a record's file: a digest of everything that its result depends on."""
    return hashlib.sha256(json.dumps([study, identity], sort_keys=True).encode()).hexdigest()[:20]


def source_name(source: Any) -> str:
    """The request in words, as records and the manifest give it."""
    values = [f"{name}={value}" for name, value in keyed_fields(source).items()]
    return f"{getattr(source, 'stored_as', type(source).__name__)}({', '.join(values)})"


def keyed_fields(instance: Any) -> dict[str, Any]:
    """The fields of a dataclass that are part of a key.

    Keys must outlive releases. So a class or field that is renamed keeps its first name as
    `stored_as`, and a field that is `optional` counts only when it is not at its default.
    """
    values = {each: getattr(instance, each.name) for each in fields(instance) if each.compare}
    return {
        each.metadata.get("stored_as", each.name): value
        for each, value in values.items()
        if not (each.metadata.get("optional") and value == each.default)
    }


def read_manifest(path: Path) -> dict[str, Description]:
    """What each source was when the results beside `path` were recorded."""
    entries = json.loads(path.read_bytes()) if path.is_file() else {}
    return {name: Description(**entry) for name, entry in entries.items()}
