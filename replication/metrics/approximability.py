"""How non-linear one activation τ is on Gaussian input (the NLC paper's section 5)."""

import math

import torch
from torch import Tensor

from replication.numerics import Elementwise, gaussian_mean


def nlc_tau(tau: Elementwise, sigma: float = 1.0) -> float:
    """NLC_τ(σ) = σ · Q τ′(s) / S τ(s), for s ~ N(0, σ²)."""

    def slope(s: Tensor) -> Tensor:
        with torch.enable_grad():
            return torch.autograd.grad(tau(s.requires_grad_()), s)[0]

    mean = gaussian_mean(tau, sigma)
    variance = gaussian_mean(lambda s: (tau(s) - mean) ** 2, sigma)
    return sigma * math.sqrt(gaussian_mean(lambda s: slope(s) ** 2, sigma) / variance)


def linear_approximation_error(tau: Elementwise) -> float:
    """E (τ − τ̄)² / E τ̄², where τ̄(s) = E τ + s·E[s τ] is the best affine fit on N(0, 1)."""
    intercept, slope = gaussian_mean(tau), gaussian_mean(lambda s: s * tau(s))
    residual = gaussian_mean(lambda s: (tau(s) - intercept - slope * s) ** 2)
    return residual / (intercept**2 + slope**2)
