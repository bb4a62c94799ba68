"""What a reader may change in an experiment. A setting replaces some of a profile's numbers."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from replication.config.profiles import DATASETS, PROFILES, Profile
from replication.config.values import Reader, number, one_of, several, whole
from replication.datasets.classification import CATALOGUE
from replication.errors import BadInput, require_one_of
from replication.metrics.pooling import CONVENTIONS
from replication.networks.activations import Tau, name_of, nonlinearity
from replication.networks.architecture import parameter_count
from replication.studies.affinity.model_lists import read_models

Fields = dict[str, Any]


class Setting(NamedTuple):
    read: Reader[Any]
    fields: Callable[[Profile, Any], Fields]  # the profile's new fields, for a value


def _sets(*names: str) -> Callable[[Profile, Any], Fields]:
    return lambda _, value: dict.fromkeys(names, value)


def _read_datasets(name: str, value: Any) -> tuple[str, ...]:
    chosen = several(one_of(DATASETS))("data set", value)
    return tuple(each for each in DATASETS if each in chosen)


def _read_activations(name: str, value: Any) -> tuple[Tau, ...]:
    def read(_: str, choice: Any) -> Tau:
        named = isinstance(choice, tuple)  # an item of a dictionary
        return nonlinearity(choice[1], str(choice[0])) if named else nonlinearity(choice)

    chosen = several(read)(name, value)
    names = [name_of(tau) for tau in chosen]
    if twice := [each for each in names if names.count(each) > 1]:
        raise BadInput(f'two activations are called {twice[0]}; name them, as in {{"mine": f}}')
    return chosen


def _architectures(profile: Profile, count: int) -> Fields:
    others = ("region", "transfer", "high_bias", "adam")
    return {"architectures": dict.fromkeys(DATASETS, count)} | {
        f"{study}_architectures": count for study in others
    }


def _training_examples(profile: Profile, count: int) -> Fields:
    sizes = dict(profile.sizes)
    for name in profile.datasets:
        if count > (most := PROFILES["paper"].sizes[name].train):
            raise BadInput(f"{name} has {most:,} training examples, not {count:,}; see `datasets`")
        sizes[name] = sizes[name]._replace(train=count)
    return {"sizes": sizes}


def _photographs(profile: Profile, count: int) -> Fields:
    if count == profile.photographs:
        return {}
    return {
        "photographs": count,
        "photograph_batches": min(profile.photograph_batches, 50_000 // count),
        "deviation_images": min(profile.deviation_images, count),
        "small_zoo_batch": profile.small_zoo_batch or profile.photographs,
    }


# In the order in which they are applied.
SETTINGS: dict[str, Setting] = {
    "datasets": Setting(_read_datasets, _sets("datasets")),
    "architectures": Setting(whole(1, 10_000), _architectures),
    "parameter_count": Setting(whole(100, 10**8), _sets("parameters", "region_parameters")),
    "max_depth": Setting(whole(3, 999), _sets("max_depth")),
    "training_examples": Setting(whole(10, 50_000), _training_examples),
    "activations": Setting(_read_activations, _sets("activations")),
    "optimiser": Setting(one_of(["SGD", "Adam"]), _sets("optimiser")),
    "dilution": Setting(number(0.01, 0.999), _sets("dilution")),
    "depths": Setting(several(whole(2, 1000)), lambda _, each: {"depths": tuple(sorted(each))}),
    "depth": Setting(whole(3, 1000), _sets("depth")),
    "width": Setting(whole(2, 4096), _sets("width")),
    "initialisations": Setting(whole(1, 1000), _sets("initialisations")),
    "inputs": Setting(whole(10, 50_000), _sets("table_inputs", "sweep_inputs")),
    "powers": Setting(several(whole(1, 199)), _sets("powers")),
    "samples": Setting(
        whole(10, 5000), lambda p, n: {"map_shape": (n, p.map_shape[1]), "gaussian_samples": n}
    ),
    "dimensions": Setting(whole(1, 5000), lambda p, d: {"map_shape": (p.map_shape[0], d)}),
    "means": Setting(whole(2, 1000), _sets("map_means")),
    "sigmas": Setting(several(number(1e-6, 1e6)), _sets("map_sigmas")),
    "models": Setting(
        read_models, lambda p, zoo: {} if zoo == p.zoo else {"zoo": zoo, "history_zoo": ()}
    ),
    "photographs": Setting(whole(8, 5000), _photographs),
    "pooling": Setting(one_of(CONVENTIONS), _sets("pooling")),
    "epochs": Setting(
        whole(1, 1000),
        lambda p, n: {
            "recipe": replace(p.recipe, epochs=n),
            "vgg_recipe": replace(p.vgg_recipe, epochs=n),
        },
    ),
}


def apply_settings(profile: Profile, settings: Mapping[str, Any]) -> tuple[Profile, dict[str, str]]:
    """The changed profile, and in words each setting that changed it. None changes nothing."""
    for name in settings:
        require_one_of("setting", name, SETTINGS)
    changes = {}
    for name, setting in SETTINGS.items():
        if settings.get(name) is not None:
            value = setting.read(name, settings[name])
            if (changed := replace(profile, **setting.fields(profile, value))) != profile:
                profile, changes[name] = changed, f"{name}={_in_words(value)}"
    if changes.keys() & {"parameter_count", "max_depth"}:
        _check_budget(profile)
    return profile, changes


def _check_budget(profile: Profile) -> None:
    for name in profile.datasets:
        entry = CATALOGUE[name]
        least = parameter_count(
            [entry.dimensions or 40, *[2] * (profile.max_depth - 1), entry.classes]
        )
        if profile.parameters < least:
            raise BadInput(
                f"parameter_count must be {least:,} or more, for a network of depth "
                f"{profile.max_depth} on {name} with two neurons in each layer"
            )


def _in_words(value: Any) -> str:
    if type(value) is tuple:
        shown = [*map(_in_words, value[:8]), *[f"… ({len(value)} in all)"] * (len(value) > 8)]
        return ",".join(shown)
    return value if isinstance(value, str) else str(getattr(value, "name", value))
