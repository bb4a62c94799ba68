import numpy as np
import pytest
from scipy import stats

from replication.estimates import bootstrap, correlation, median, proportion, spearman, student


def test_spearman_matches_scipy_with_ties():
    x, y = np.random.default_rng(0).integers(6, size=(2, 50))
    assert spearman(x, x + y) == pytest.approx(stats.spearmanr(x, x + y).statistic)


def test_a_control_gives_the_partial_correlation():
    a, b, z = np.random.default_rng(0).standard_normal((3, 80))
    r = stats.spearmanr(np.column_stack([a + z, b + z, z])).statistic
    expected = (r[0, 1] - r[0, 2] * r[1, 2]) / np.sqrt((1 - r[0, 2] ** 2) * (1 - r[1, 2] ** 2))
    assert spearman(a + z, b + z, z) == pytest.approx(expected)


def test_the_interval_of_a_mean_is_two_standard_errors():
    values = np.random.default_rng(0).standard_normal(400)
    estimate = bootstrap(np.mean, values)
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * stats.sem(values), rel=0.1)


def test_all_successes_still_leave_doubt():
    assert proportion([True] * 20).low == pytest.approx(20 / (20 + 1.96**2), abs=1e-4)


def test_a_correlation_has_fishers_interval_and_counts_only_whole_pairs():
    x, y = np.random.default_rng(0).standard_normal((2, 12))
    estimate, r = correlation([*x, np.nan], [*(x + y), 1]), np.corrcoef(x, x + y)[0, 1]
    ends = np.tanh(np.arctanh(r) + np.array([-1.96, 1.96]) / np.sqrt(12 - 3))
    assert estimate == pytest.approx((r, *ends, 12), abs=1e-4)
    assert correlation(x[:3], y[:3])[1:] == (-1, 1, 3)


@pytest.mark.parametrize(("statistic", "count"), [(median, 1), (spearman, 2), (spearman, 4)])
def test_all_resamples_at_once_give_what_one_at_a_time_does(statistic, count, monkeypatch):
    monkeypatch.setattr("replication.estimates.RESAMPLES", 200)
    columns = np.random.default_rng(0).integers(9, size=(count, 30)).astype(float)
    one_at_a_time = bootstrap(lambda *rows: statistic(*rows), *columns)
    assert bootstrap(statistic, *columns) == pytest.approx(one_at_a_time)


def test_students_and_welchs_intervals_are_scipys():
    a, b = [0.7, 0.8, 0.75], [0.2, 0.5]
    assert student(a)[1:3] == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval())
    welch = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert student(a, b) == pytest.approx((0.4, *welch, 5))
    assert student(a, b[:1])[1:3] == (-np.inf, np.inf)
