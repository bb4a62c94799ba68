"""Requests for the data and weights that tasks need, and the names that records give them."""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from replication.datasets.locations import Locations
from replication.networks.own import load_any_model
from replication.networks.zoo import ImageModel, load_model


class Source(Protocol):
    """A frozen dataclass that asks for something with a `label` and a `fingerprint`."""

    def load(self, locations: Locations) -> Any: ...

    def stand_in(self) -> Any: ...


@dataclass(frozen=True)
class Weights:
    """A request for an image model. Its stand-in is the model named `untrained`."""

    name: str
    untrained: str = field(metadata={"stored_as": "twin"})
    pretrained: bool
    seed: int
    factory: str = field(default="", metadata={"optional": True})  # the digest of a reader's own

    def load(self, locations: Locations) -> ImageModel:
        if self.factory:
            return load_any_model(self.name)
        return load_model(self.name) if self.pretrained else self.stand_in()

    def stand_in(self) -> ImageModel:
        return load_model(self.untrained, pretrained=False, seed=self.seed)


class Description(NamedTuple):
    label: str
    fingerprint: str
    stand_in: bool = False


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
