"""Real English sentences that need no download: those of Python's language reference.

Every Python carries that text for `help()`, under the Python Software Foundation's licence.
"""

import hashlib
import platform
import re
from dataclasses import dataclass
from pydoc_data.topics import topics

from replication.datasets.locations import Locations
from replication.errors import BadInput, Unavailable

# 8 to 22 plain words, from a capital to a full stop: prose, and no code or grammar.
PROSE = re.compile(r"[A-Z][a-z]*(?:[,;:]? [A-Za-z’-]+){7,21}\.")


@dataclass(frozen=True)
class Texts:
    label: str
    texts: tuple[str, ...]

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256("\n".join(self.texts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Sentences:
    """A request for `count` different sentences, in the order of their digests."""

    count: int

    def load(self, locations: Locations | None = None) -> Texts:
        paragraphs = (part for topic in topics.values() for part in topic.split("\n\n"))
        pieces = (re.split(r"(?<=\.) ", " ".join(each.split())) for each in paragraphs)
        unquoted = (re.sub(r'["*“”]|\(\)', "", each) for piece in pieces for each in piece)
        found = set(filter(PROSE.fullmatch, unquoted))
        if len(found) < self.count:
            raise BadInput(f"Python's reference has {len(found)} such sentences, not {self.count}")
        ordered = sorted(found, key=lambda each: hashlib.sha256(each.encode()).digest())
        version = ".".join(platform.python_version_tuple()[:2])
        return Texts(f"Python {version}'s reference", tuple(ordered[: self.count]))

    def stand_in(self) -> Texts:
        raise Unavailable("nothing stands in for Python's own reference")
