"""Requests for the data and weights that tasks need, and the names that records give them."""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from replication.datasets.locations import Locations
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

    def load(self, locations: Locations) -> ImageModel:
        return load_model(self.name) if self.pretrained else self.stand_in()

    def stand_in(self) -> ImageModel:
        return load_model(self.untrained, pretrained=False, seed=self.seed)


class Description(NamedTuple):
    label: str
    fingerprint: str
    stand_in: bool = False


def source_name(source: Any) -> str:
    """The request in words, as records and the manifest give it.

    These words are part of a key. So a class or field that is renamed keeps its first name as
    `stored_as`, and a field that is `optional` is named only when it is not at its default.
    """
    values = [
        f"{each.metadata.get('stored_as', each.name)}={getattr(source, each.name)}"
        for each in fields(source)
        if not (each.metadata.get("optional") and getattr(source, each.name) == each.default)
    ]
    return f"{getattr(source, 'stored_as', type(source).__name__)}({', '.join(values)})"


def read_manifest(path: Path) -> dict[str, Description]:
    """What each source was when the results beside `path` were recorded."""
    entries = json.loads(path.read_bytes()) if path.is_file() else {}
    return {name: Description(**entry) for name, entry in entries.items()}
