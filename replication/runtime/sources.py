"""Loading the data and weights that tasks ask for, or standing in for them."""

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from replication.datasets.locations import Locations
from replication.errors import Unavailable
from replication.runtime.devices import one_thread
from replication.runtime.requests import Description, Source, Weights, source_name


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
