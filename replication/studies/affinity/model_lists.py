"""The `models` setting: models' names, or the name of a whole list."""

from typing import Any

from replication.config.settings import Setting
from replication.config.values import several
from replication.errors import BadInput
from replication.networks import catalogue
from replication.networks.catalogue import ZooEntry
from replication.networks.own import is_factory
from replication.networks.zoo import check_name
from replication.own_code import files_read_afresh, import_callable

# To save time, the standard profile shows each of these one batch of photographs, and no second.
ONE_PASS = (
    catalogue.VGG_16,
    catalogue.INCEPTION_V3,
    catalogue.DENSENET_121,
    catalogue.MOBILENET_V3,
    catalogue.EFFICIENTNET_B0,
    catalogue.SWIN_T,
    catalogue.CONVNEXT_T,
    catalogue.RESNET_34,
    catalogue.VIT_S,
)
LISTS: dict[str, tuple[ZooEntry, ...]] = {
    "published": catalogue.PUBLISHED,
    "history": catalogue.HISTORY,
    "standard": (
        catalogue.RESNET_18,
        catalogue.RESNET_50,
        catalogue.MICROSOFT_RESNET_50,
        catalogue.VIT_B,
        catalogue.DINO_S,
        *ONE_PASS,
    ),
    "quick": (catalogue.RESNET_18, catalogue.RESNET_50, catalogue.VIT_B),
}
KNOWN = {entry.name: entry for entries in [catalogue.TINY, *LISTS.values()] for entry in entries}
OTHER = "other"
TYPICAL_FLOPS = 1e10  # for one image; only for estimates in advance


def _read_models(name: str, value: Any) -> tuple[ZooEntry, ...]:
    zoo = dict.fromkeys(entry for entries in several(_entries)(name, value) for entry in entries)
    names = {entry.name for entry in zoo}
    # A model repeats another's weights only if that other is there.
    alone = catalogue.RESNET_50.name not in names
    titles = [entry.title for entry in zoo]
    return tuple(
        entry._replace(
            repeat=entry.repeat and not alone,
            title=entry.title if titles.count(entry.title) == 1 else entry.name,
        )
        for entry in zoo
    )


def _entries(_: str, name: Any) -> tuple[ZooEntry, ...]:
    if not isinstance(name, str) or (name not in LISTS and ":" not in name):
        raise BadInput(
            f"unknown model {name!r}; give torchvision:NAME, timm:NAME, hf:REPO, module:factory, "
            f"or one of the lists {', '.join(LISTS)}"
        )
    if name in LISTS:
        return LISTS[name]
    return (KNOWN.get(name) or _new_entry(name),)


def _new_entry(name: str) -> ZooEntry:
    """Its family is the longest one that its name holds, and otherwise `OTHER`, with no year."""
    if is_factory(name):
        with files_read_afresh():
            import_callable(name)
    else:
        check_name(name)
    title = name.partition(":")[2]
    letters = "".join(filter(str.isalpha, title.lower()))
    held = [each for each in catalogue.YEARS if each.lower().replace(" ", "") in letters]
    family = max(held, key=len, default=OTHER)
    year: Any = catalogue.YEARS.get(family, float("nan"))
    return ZooEntry(title, family, year, name, name, TYPICAL_FLOPS)


MODELS = Setting("models", _read_models)
