"""Ledoit-Wolf shrinkage, in whatever orthonormal basis the samples are given."""

import torch
from torch import Tensor


def covariance(samples: Tensor, dimension: int, shrinkage: bool) -> Tensor:
    """Σ = (1 − s)·S + s·(tr S / d)·I, for centred `samples` (n, k) and S = XᵀX / n.

    The k columns are coordinates in a subspace of a space of `dimension` d that holds all the
    samples, and the result (k, k) is Σ on that subspace. The intensity s is Ledoit and Wolf's,
    or 0 without `shrinkage`. It needs only norms, which no orthonormal basis changes.
    """
    count = len(samples)
    sample_covariance = samples.T @ samples / count
    if not shrinkage:
        return sample_covariance

    trace, size = sample_covariance.trace(), sample_covariance.norm() ** 2
    distance_to_target = size - trace**2 / dimension
    sampling_error = (samples.square().sum(1).square().mean() - size) / count
    if distance_to_target <= 0:
        return sample_covariance
    intensity = torch.clamp(sampling_error / distance_to_target, 0, 1)

    shrunk = sample_covariance.mul_(1 - intensity)
    shrunk.diagonal().add_(intensity * trace / dimension)
    return shrunk
