"""The `activations` setting, which replaces the list of activations in several studies."""

from typing import Any

from replication.config.settings import Setting, Size
from replication.config.values import several
from replication.errors import BadInput
from replication.networks.activations import Tau, name_of, nonlinearity


def _read(name: str, value: Any) -> tuple[Tau, ...]:
    def read_one(_: str, choice: Any) -> Tau:
        named = isinstance(choice, tuple)  # an item of a dictionary
        return nonlinearity(choice[1], str(choice[0])) if named else nonlinearity(choice)

    chosen = several(read_one)(name, value)
    names = [name_of(tau) for tau in chosen]
    if twice := [each for each in names if names.count(each) > 1]:
        raise BadInput(f'two activations are called {twice[0]}; name them, as in {{"mine": f}}')
    return chosen


# None leaves each study with the list of its document.
ACTIVATIONS = Size[tuple[Tau, ...] | None](None, setting=Setting("activations", _read))
