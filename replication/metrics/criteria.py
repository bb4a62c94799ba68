"""Five rival ways to compare an activation's input X with its output Y, both (n, d) in float64.

The slides name them without formulas. There are two sets: ours, whose reasons are in
`docs/deviations.md`, and those of the authors' code.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from replication.metrics.affinity import measure_affinity
from replication.numerics import centre, generator, quadratic_mean

NEGLIGIBLE = 0.01  # of X's size; GELU's outputs are tiny, but never 0
BINS = 100
NEAR_ZERO = 1e-3  # the authors' sparsity counts the unpooled entries up to this size


def linear_cka(x: Tensor, y: Tensor) -> float:
    """‖XᵀY‖² / (‖XᵀX‖ ‖YᵀY‖) for centred samples, from their n × n Gram matrices."""
    first, second = (samples @ samples.T for samples in (centre(x), centre(y)))
    return float((first * second).sum() / (first.norm() * second.norm()))


def difference_norm(x: Tensor, y: Tensor) -> float:
    """‖Y − X‖, Frobenius."""
    return float((y - x).norm())


def sparsity_change(x: Tensor, y: Tensor) -> float:
    """The share of negligible entries in Y, less that in X."""
    bound = NEGLIGIBLE * quadratic_mean(x)
    return float((y.abs() <= bound).double().mean() - (x.abs() <= bound).double().mean())


def entropy_change(x: Tensor, y: Tensor) -> float:
    """H(Y) − H(X) in bits, each from a histogram of all entries over their own range."""

    def entropy(values: Tensor) -> float:
        return float(torch.special.entr(values.cpu().histc(BINS) / values.numel()).sum())

    return (entropy(y) - entropy(x)) / math.log(2)


def linear_fit(x: Tensor, y: Tensor) -> float:
    """R²: the share of Y's variance that a straight line in each channel explains."""
    x, y = centre(x), centre(y)
    explained = ((x * y).sum(0).square() / x.square().sum(0)).nan_to_num()
    return float(explained.sum() / y.square().sum())


def multivariate_fit(x: Tensor, y: Tensor) -> float:
    """The authors' R²: of one affine fit of Y on all of X, averaged over Y's channels.

    It is 1 whenever there are as many independent channels as samples.
    """
    from sklearn.linear_model import LinearRegression  # takes a second to import

    inputs, outputs = x.cpu().numpy(), y.cpu().numpy()
    return float(LinearRegression().fit(inputs, outputs).score(inputs, outputs))


def sample_entropy_change(x: Tensor, y: Tensor) -> float:
    """The authors' |H(Y) − H(X)| in nats, where H is the mean over samples of the entropy of a
    sample's d values, in d bins over their own range."""

    def entropy(samples: Tensor) -> float:
        d = samples.shape[1]
        counts = torch.stack([row.histc(d) for row in samples.cpu()])
        return float(torch.special.entr(counts / d).sum(1).mean())

    return abs(entropy(y) - entropy(x))


def independent_floor(x: Tensor, y: Tensor) -> float:
    """ρ(X, Y′), for a Gaussian Y′ that has Y's covariance and nothing to do with X."""
    mixture = torch.from_numpy(generator("floor").standard_normal((len(y), len(y))))
    return measure_affinity(x, mixture.to(y) @ centre(y))


RIVALS: dict[str, Callable[[Tensor, Tensor], float]] = {
    "cka": linear_cka,
    "norm": difference_norm,
    "sparsity": sparsity_change,
    "entropy": entropy_change,
    "r2": linear_fit,
}
CRITERIA = RIVALS | {"floor": independent_floor}
# The authors' sparsity is not here, since it is taken before pooling.
AUTHORS_CRITERIA = {name: CRITERIA[name] for name in ("cka", "norm", "floor")} | {
    "entropy": sample_entropy_change,
    "r2": multivariate_fit,
}
RIVAL_TITLES = {
    "cka": "linear CKA",
    "norm": "norm of the difference",
    "sparsity": "change in sparsity",
    "entropy": "change in entropy",
    "r2": "R² of a linear fit",
}
