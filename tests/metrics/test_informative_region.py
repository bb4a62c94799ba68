import math

import pytest
import torch
from scipy.optimize import brentq

from replication.metrics.informative_region import informative_region
from replication.numerics import generator


def inputs():
    return torch.randn(4000, 100, dtype=torch.float64)


@pytest.mark.parametrize("guess", [0, 1e-6, math.inf])
@pytest.mark.parametrize("frequency", [10, 1e4])
def test_a_sine_has_its_closed_form(frequency, guess):
    # With t = frequency·ε: actual² = 1 − exp(−t²/2) and estimate² = t²/2.
    t = brentq(lambda t: t * t / 2 - 4 * (1 - math.exp(-t * t / 2)), 1, 10)
    found = informative_region(lambda x: torch.sin(frequency * x), inputs(), generator(0), guess)
    assert found == pytest.approx(t / frequency, rel=0.1)


def test_a_linear_function_has_no_bound():
    assert informative_region(lambda x: 3 * x, inputs(), generator(0)) == math.inf


def test_a_region_below_rounding_is_zero():
    assert informative_region(lambda x: torch.sin(1e20 * x), inputs(), generator(0)) == 0
