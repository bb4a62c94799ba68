"""eˣ in plain arithmetic. A loop that calls the C library's would take one number at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

LN2_HIGH, LN2_LOW = 0.693359375, -2.1219444005469058e-4  # the first has few bits, so k·it is exact


def exponentials(x: float) -> tuple[float, float]:
    """eˣ and eˣ − 1 for x ≤ 0, each accurate to its last bits."""
    return math.exp(x), math.expm1(x)


@overload(exponentials, jit_options={"fastmath": {"contract"}, "forceinline": True})
def _in_a_kernel(x: Any) -> Callable[[Any], tuple[Any, Any]]:
    """eˣ = 2ᵏ·eʳ, with k = round(x / ln 2), and Taylor's series for the small remainder r."""
    real, integer = getattr(np, f"float{x.bitwidth}"), getattr(np, f"int{x.bitwidth}")
    degree = 7 if x.bitwidth == 32 else 13
    mantissa_bits, bias = np.finfo(real).nmant, np.finfo(real).maxexp - 1
    series = tuple(real(1 / math.factorial(power)) for power in range(degree, 0, -1))
    lowest, per_ln2 = real(-bias * math.log(2)), real(1 / math.log(2))
    rounder = real(2**mantissa_bits + bias)  # adding it leaves k + bias in the lowest bits

    def implementation(x: Any) -> tuple[Any, Any]:
        x = lowest if x < lowest else x  # where 2ᵏ becomes 0; a NaN passes
        rounded = real(x * per_ln2 + rounder)
        k = rounded - rounder
        two_to_k = integer(rounded.view(integer) << mantissa_bits).view(real)
        r = x - k * real(LN2_HIGH) - k * real(LN2_LOW)
        total = series[0]
        for term in range(1, degree):
            total = total * r + series[term]
        rest = two_to_k * r
        return rest * total + two_to_k, rest * total + (two_to_k - real(1))

    return implementation
