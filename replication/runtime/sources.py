"""The data and weights that tasks need: loading them, standing in for them, and naming them."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from replication.datasets.locations import Locations
from replication.errors import Unavailable
from replication.networks.zoo import ImageModel, load_model
from replication.runtime.devices import one_thread


class Source(Protocol):
    """A frozen dataclass that asks for something with a `label` and a `fingerprint`."""

    def load(self, locations: Locations) -> Any: ...

    def stand_in(self) -> Any: ...


@dataclass(frozen=True)
class Weights:
    """A request for an image model. Its stand-in is the untrained `twin`."""

    name: str
    twin: str
    pretrained: bool
    seed: int

    def load(self, locations: Locations) -> ImageModel:
        return load_model(self.name) if self.pretrained else self.stand_in()

    def stand_in(self) -> ImageModel:
        return load_model(self.twin, pretrained=False, seed=self.seed)


class Description(NamedTuple):
    label: str
    fingerprint: str
    stand_in: bool = False


def source_name(source: Any) -> str:
    """The request in words, as records and the manifest give it."""
    fields = ", ".join(f"{name}={value}" for name, value in asdict(source).items())
    return f"{type(source).__name__}({fields})"


def read_manifest(path: Path) -> dict[str, Description]:
    """What each source was when the results beside `path` were recorded."""
    entries = json.loads(path.read_bytes()) if path.is_file() else {}
    return {name: Description(**entry) for name, entry in entries.items()}


class Sources:
    """Loads sources, keeping the last few in memory and the description of them all."""

    def __init__(self, locations: Locations, stand_ins: bool, manifest: dict[str, Description]):
        self.locations, self.stand_ins, self.manifest = locations, stand_ins, manifest
        self.load: Callable[..., Any] = lru_cache(maxsize=3)(self._load)
        self._descriptions: dict[Source, Description] = {}
        self._expected: dict[Source, Description] = {}
        self._obtainable: dict[Source, bool] = {}

    def describe(self, source: Source) -> Description:
        """What `source` really is here, which may take a download to find out."""
        if source not in self._descriptions:
            self.load(source)
        return self._descriptions[source]

    def expect(self, source: Source) -> Description:
        """`describe`, but trusting the manifest for whatever the user has not supplied."""
        recorded = self.manifest.get(source_name(source))
        if recorded is None or source in self._descriptions:
            return self.describe(source)
        if source not in self._expected:
            self._expected[source] = self._supplied(source) or recorded
        return self._expected[source]

    def can_have(self, source: Source) -> bool:
        """Whether a study may count on `source`. If not, the console is told why, once."""
        if source not in self._obtainable:
            try:
                self.expect(source)
            except Unavailable as error:
                print(f"LEFT OUT: {error}", file=sys.stderr)
                self._obtainable[source] = False
        return self._obtainable.setdefault(source, True)

    def _supplied(self, source: Source) -> Description | None:
        if self.locations.data is None or isinstance(source, Weights):
            return None
        try:
            loaded = source.load(Locations(self.locations.data))
        except Unavailable:
            return None
        return Description(loaded.label, loaded.fingerprint)

    def _load(self, source: Source) -> Any:
        known = self._descriptions.get(source)
        with one_thread():
            if known and known.stand_in:
                return source.stand_in()
            try:
                loaded, stand_in = source.load(self.locations), False
            except Unavailable as error:
                if known or not self.stand_ins:
                    advice = "Connect to a network, or see data/README.md for what DATA may hold"
                    raise Unavailable(f"{error}. {advice}") from error
                loaded, stand_in = source.stand_in(), True
                print(f"STAND-IN: using {loaded.label}, because {error}", file=sys.stderr)
        self._descriptions[source] = Description(loaded.label, loaded.fingerprint, stand_in)
        return loaded
