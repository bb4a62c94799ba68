"""The four scales at which everything runs. Each study gives its own sizes at each of them."""

from dataclasses import dataclass

from replication.errors import require_one_of


@dataclass(frozen=True)
class Profile:
    name: str
    stand_ins: bool  # go on with labelled stand-ins when data or weights cannot be had
    downloads: bool
    recorded: bool  # read the committed results


PROFILES = {
    "smoke": Profile("smoke", stand_ins=True, downloads=False, recorded=False),
    "quick": Profile("quick", stand_ins=True, downloads=True, recorded=False),
    "standard": Profile("standard", stand_ins=False, downloads=True, recorded=True),
    "paper": Profile("paper", stand_ins=False, downloads=True, recorded=True),
}


def get_profile(name: str) -> Profile:
    require_one_of("profile", name, PROFILES)
    return PROFILES[name]
