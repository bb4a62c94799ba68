"""Small mathematical tools that every layer of the package may use."""

import hashlib
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from scipy.integrate import quad
from torch import Tensor

from replication.errors import BadInput

Elementwise = Callable[[Tensor], Tensor]


def derive_seed(*identity: object) -> int:
    """A 48-bit seed that depends on `identity` alone, never on what ran before."""
    return int.from_bytes(hashlib.sha256("/".join(map(str, identity)).encode()).digest()[:6])


def generator(*identity: object) -> np.random.Generator:
    """The random stream of `identity`. It runs on the host, so every device sees the same draws."""
    return np.random.default_rng(derive_seed(*identity))


def gaussian_like(template: Tensor, rng: np.random.Generator) -> Tensor:
    """Standard normal draws with the shape, dtype and device of `template`."""
    return torch.from_numpy(rng.standard_normal(tuple(template.shape))).to(template)


def random_orthogonal(rows: int, columns: int, rng: np.random.Generator) -> Tensor:
    """A (rows, columns) corner of a uniformly random orthogonal matrix of the larger size."""
    gaussian = rng.standard_normal((max(rows, columns), min(rows, columns)))
    q, r = torch.linalg.qr(torch.from_numpy(gaussian))
    q = q * r.diagonal().sign()  # QR's sign convention would otherwise bias the distribution
    return (q if rows >= columns else q.T).contiguous()


def gaussian_mean(function: Elementwise, sigma: float = 1.0) -> float:
    """E function(s) for s ~ N(0, σ²), by adaptive quadrature."""

    def integrand(z: float) -> float:
        value = function(torch.tensor(sigma * z, dtype=torch.float64))
        if math.isnan(value):  # which can crash SciPy's quadrature
            raise BadInput(f"the function, or its gradient, is not a number at {sigma * z:.3g}")
        return float(value) * math.exp(-z * z / 2) / math.sqrt(2 * math.pi)

    # Activations bend within a few units of 0, which is a narrow band of z when σ is large.
    bends = [s / sigma for s in (-8, -1, 0, 1, 8) if abs(s / sigma) < 12]
    return quad(integrand, -12, 12, points=bends, epsabs=1e-11, epsrel=1e-11, limit=200)[0]


def quadratic_mean(values: Tensor) -> Tensor:
    """Q[X] = √E[X²] over all entries."""
    return values.square().mean().sqrt()


def centre(samples: Tensor) -> Tensor:
    """`samples` (n, ...) less their mean, accurate even when the mean dwarfs the spread."""
    shifted = samples - samples[0]
    return shifted.sub_(shifted.mean(0))


def batches(samples: Tensor, batch_size: int) -> tuple[Tensor, ...]:
    """Split rows into near-equal batches, so that batchnorm never meets a tiny last one."""
    return samples.tensor_split(math.ceil(len(samples) / batch_size))


_cudnn: Any = torch.backends.cudnn
_mkldnn: Any = torch.backends.mkldnn
_BACKENDS = (_cudnn, _cudnn.conv, _cudnn.rnn, torch.backends.cuda.matmul, _mkldnn.matmul)
# For each open `tf32` block, its thread and its choice; and the precisions before the first block.
_tf32 = SimpleNamespace(lock=threading.Lock(), blocks={}, before=[])


@contextmanager
def tf32(enabled: bool) -> Iterator[None]:
    """Allow or forbid CUDA's 10-bit float32 products, which cuDNN uses by default.

    The switches belong to the whole process. So while any thread forbids TF32, no thread has it.
    """
    with _tf32.lock:
        if not _tf32.blocks:
            _tf32.before = [each.fp32_precision for each in _BACKENDS]
        _tf32.blocks[block := object()] = threading.get_ident(), enabled
        _set_precisions()
    try:
        yield
    finally:
        with _tf32.lock:
            del _tf32.blocks[block]
            _set_precisions()


def _set_precisions() -> None:
    innermost = dict(_tf32.blocks.values())  # each thread's latest choice
    on_cuda = "tf32" if all(innermost.values()) else "ieee"
    precisions = [on_cuda] * 4 + ["ieee"] if innermost else _tf32.before
    _, convolutions, _, products, cpu_products = precisions
    # PyTorch has two older switches, and raises when it reads one that the newer ones contradict.
    _cudnn.allow_tf32 = convolutions == "tf32"
    reduced = "medium" if cpu_products == "bf16" else "high"
    torch.set_float32_matmul_precision(reduced if products == "tf32" else "highest")
    for backend, precision in zip(_BACKENDS, precisions, strict=True):
        backend.fp32_precision = precision


def float64_device(device: torch.device) -> torch.device:
    """`device`, or the CPU in place of MPS, which has no float64."""
    return torch.device("cpu") if device.type == "mps" else device
