"""Appendix B.2's preprocessing, and the order in which subsets of images are taken."""

import torch
from torch import Tensor

from replication.datasets.dataset import Split
from replication.numerics import quadratic_mean


def standardise_features(table: Tensor) -> Tensor:
    """Mean 0 and variance 1 in each column of `table` (n, d); a constant column becomes 0."""
    return _standardise(table.to(torch.float64, copy=True), axis=0)


def normalise_images(images: Tensor) -> Tensor:
    """Steps 1 and 2: mean 0 and variance 1 in each image, then mean 0 in each feature. (n, d)."""
    rows = _standardise(images.flatten(1).to(torch.float64, copy=True), axis=1)
    return rows.sub_(rows.mean(0))


def principal_dimensions(centred: Tensor, share: float = 0.99) -> int:
    """Step 3: how many principal components hold `share` of the variance."""
    variances = torch.linalg.eigvalsh(centred.T @ centred).flip(0)
    return int((variances.cumsum(0) < share * variances.sum()).sum()) + 1


def project_onto(centred: Tensor, basis: Tensor) -> Tensor:
    """Steps 4 and 5: projection on `basis` (d, dimensions), scaled to a quadratic mean of 1."""
    projected = centred @ basis
    return projected.div_(quadratic_mean(projected))


def _standardise(values: Tensor, axis: int) -> Tensor:
    values.sub_(values.narrow(axis, 0, 1).clone())  # so that a constant becomes exactly 0
    values.sub_(values.mean(axis, keepdim=True))
    deviation = values.norm(dim=axis, keepdim=True) / values.shape[axis] ** 0.5
    return values.div_(torch.where(deviation > 0, deviation, 1))


def first_by_digest(images: Split, count: int) -> Split:
    return images.take(images.by_digest[:count] if count else range(0))
