"""How a study declares its sizes, and the settings with which a reader changes them.

    WIDTH = Size(100, smoke=10, setting=Setting("width", whole(2, 4096)))

`WIDTH(run)` is then 100, or 10 at the smoke profile, or whatever the reader gave as `width`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from replication.config.profiles import PROFILES, Profile
from replication.config.values import Reader
from replication.errors import require_one_of

T = TypeVar("T")


class Scale(Protocol):
    """The part of a run that decides its sizes."""

    profile: Profile
    settings: dict[str, Any]
    sizes_read: set["Size"]


@dataclass(frozen=True)
class Setting:
    """`read` checks a reader's value by itself. `check` then sees it beside the other sizes."""

    name: str
    read: Reader[Any]
    check: Callable[[Scale], None] = lambda _: None


class Size(Generic[T]):
    """A number, or another choice, that depends on the profile.

    A profile that is not named has the value of the next larger one. A `setting` replaces the
    value, or gives `apply(the profile's value, the setting's value)`.
    """

    def __init__(
        self,
        paper: T,
        *,
        setting: Setting | None = None,
        apply: Callable[[T, Any], T] = lambda _, value: value,
        **smaller: T,
    ):
        for name in smaller:
            require_one_of("profile", name, PROFILES)
        self.setting, self.apply, self.at, value = setting, apply, {}, paper
        for name in reversed(PROFILES):
            self.at[name] = value = smaller.get(name, value)

    def __call__(self, run: Scale) -> T:
        run.sizes_read.add(self)
        value = self.at[run.profile.name]
        if self.setting and self.setting.name in run.settings:
            return self.apply(value, run.settings[self.setting.name])
        return value


def changed_settings(run: Scale, sizes: Iterable[Size]) -> list[Setting]:
    """The settings of `run` that give one of `sizes` another value than its profile's."""
    found = (each.setting for each in sizes if each(run) != each.at[run.profile.name])
    return sorted(set(filter(None, found)), key=lambda each: list(run.settings).index(each.name))


def read_settings(given: Mapping[str, Any], known: Mapping[str, Setting]) -> dict[str, Any]:
    """The value of each setting that is given. None leaves a setting at the profile's value."""
    for name in given:
        require_one_of("setting", name, known)
    return {
        name: known[name].read(name, value) for name, value in given.items() if value is not None
    }


def in_words(value: Any) -> str:
    """A setting's value, for a footer."""
    if type(value) is tuple:
        shown = [*map(in_words, value[:8]), *[f"… ({len(value)} in all)"] * (len(value) > 8)]
        return ",".join(shown)
    return value if isinstance(value, str) else str(getattr(value, "name", value))
