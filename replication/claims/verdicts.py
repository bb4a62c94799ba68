"""A claim, and the general rules that turn an estimate into a verdict."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum

import pandas as pd

from replication.estimates import Estimate

# Our images are a subset under another random projection, which no interval over weights covers.
DATA_MARGIN = 0.02
WIDEST_USEFUL_RANGE = 10

Notes = Iterator[tuple[str, str]]  # a claim's id, and a note for it


class Verdict(StrEnum):
    REPLICATED = "replicated"
    DIFFERS = "differs"
    INCONCLUSIVE = "inconclusive"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Claim:
    id: str
    claim: str
    published: str
    measured: str
    verdict: Verdict
    note: str = ""

    def noting(self, note: str) -> "Claim":
        return replace(self, note=f"{self.note} {note}".strip())

    def resting_on(self, *frames: pd.DataFrame) -> "Claim":
        """This claim, unless its evidence came from a stand-in."""
        if not any(frame.stand_in.any() for frame in frames):
            return self
        note = "The real data or weights were not available; a stand-in ran in their place."
        return replace(self, measured="", verdict=Verdict.NOT_RUN, note=note)


def within(estimate: Estimate, low: float = -math.inf, high: float = math.inf) -> Verdict:
    """Replicated if the whole interval lies in [low, high]; differs if none of it does."""
    if estimate.high < low or estimate.low > high:
        return Verdict.DIFFERS
    if low <= estimate.low and estimate.high <= high:
        return Verdict.REPLICATED
    return Verdict.INCONCLUSIVE


def range_claim(
    id: str,
    claim: str,
    published: str,
    statistic: str,
    estimate: Estimate,
    low: float = -math.inf,
    high: float = math.inf,
) -> Claim:
    """A claim that holds if `statistic` lies in [low, high]."""
    bounds = f"between {low:g} and {high:g}"
    if math.isinf(low) or math.isinf(high):
        bounds = f"at most {high:g}" if math.isinf(low) else f"at least {low:g}"
    rule = f"Rule: {statistic} is {bounds}."
    return Claim(id, claim, published, str(estimate), within(estimate, low, high), rule)


def exact_claim(
    id: str, claim: str, published: str, statistic: str, value: float, **bounds: float
) -> Claim:
    """`range_claim` for a quantity with no sampling error to speak of."""
    judged = range_claim(
        id, claim, published, statistic, Estimate(value, value, value, 1), **bounds
    )
    return replace(judged, measured=f"{value:.3g}")


def all_of(*verdicts: Verdict) -> Verdict:
    """The verdict on a conjunction."""
    order = (Verdict.DIFFERS, Verdict.NOT_RUN, Verdict.INCONCLUSIVE, Verdict.REPLICATED)
    return next(verdict for verdict in order if verdict in verdicts)


def half_digit(printed: str) -> float:
    """The most that rounding can have moved a printed number."""
    return 0.5 * 10.0 ** int(Decimal(printed).as_tuple().exponent)


def matches_digits(value: float, printed: str) -> Verdict:
    """For an exact quantity: replicated if it rounds to what was printed."""
    agrees = abs(value - float(printed)) <= half_digit(printed)
    return Verdict.REPLICATED if agrees else Verdict.DIFFERS


def matches_median(estimate: Estimate, printed: str) -> Verdict:
    """For a positive median over initialisations, against another such median.

    Two independent medians differ by √2 times the error of one, so the interval is stretched by
    that, on a log scale, and then by `DATA_MARGIN` and the printed rounding.
    """
    if not 0 < estimate.low <= estimate.high < math.inf:
        return Verdict.INCONCLUSIVE
    low, high = (
        estimate.value * (end / estimate.value) ** math.sqrt(2)
        for end in (estimate.low, estimate.high)
    )
    slack = DATA_MARGIN * float(printed) + half_digit(printed)
    if not low - slack <= float(printed) <= high + slack:
        return Verdict.DIFFERS
    return Verdict.REPLICATED if high / low <= WIDEST_USEFUL_RANGE else Verdict.INCONCLUSIVE


def slug(*words: object) -> str:
    return "_".join(map(str, words)).lower().replace(" ", "_").replace("-", "_").replace("/", "")
