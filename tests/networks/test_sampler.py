import math

import pandas as pd
import pytest

from replication.networks.sampler import sample_architecture
from replication.numerics import generator

DRAWS = 20_000


@pytest.fixture(scope="module")
def sample():
    rng = generator("sampler test")
    drawn = [sample_architecture(rng) for _ in range(DRAWS)]
    return pd.DataFrame([vars(each) | vars(each.activation) for each in drawn])


@pytest.mark.parametrize(
    ("condition", "probability"),
    [
        ("normalisation == 'none'", 0.205),
        ("normalisation == 'batch'", 0.281),
        ("normalisation == 'layer'", 0.514),
        ("shift != 0", 0.553),
        ("debiased and bias_variance == 0", 0.5),
        ("dilation == 1.2", 0.25),
        ("skip_strength == 0", 0.5),
        ("skip_strength == 1", 0.25),
        ("skip_start == 'linear'", 0.5),
        ("name == 'Gaussian'", 2 / 11),
        ("name == 'odd square'", 1 / 11),
        ("weight_scale > 1.05", 0.1),
        ("depth == 49", 1 / 24),
    ],
)
def test_frequencies_are_those_of_appendix_a(sample, condition, probability):
    error = math.sqrt(probability * (1 - probability) / DRAWS)
    assert sample.eval(condition).mean() == pytest.approx(probability, abs=4 * error)


@pytest.mark.parametrize(
    "forbidden",
    [
        "normalisation == 'none' and (skip_strength > 0 or name in ['square', 'odd square'])",
        "normalisation == 'batch' and bias_variance > 0",
        "name in ['SELU', 'tanh', 'odd square'] and not debiased and shift == 0",
        "depth % 2 == 0 or depth < 3 or depth > 49",
    ],
)
def test_post_processing_leaves_no_exception(sample, forbidden):
    assert sample.query(forbidden).empty
