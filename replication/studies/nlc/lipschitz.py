"""Section 6's remark that the scale of the input confounds the Lipschitz constant too."""

import pandas as pd
import torch
from torch import Tensor, nn

from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.networks.mlp import MLP
from replication.numerics import gaussian_like, generator
from replication.probing.nlc import measure_nonlinearity
from replication.studies.run import Run

SCALES = (0.01, 1, 100)
EXAMPLES, WIDTH = 100, 30
ITERATIONS = 20


def largest_stretch(network: nn.Module, inputs: Tensor) -> float:
    """The spectral norm of the whole batch's Jacobian, by power iteration. No Lipschitz constant
    of the network is smaller."""
    direction = gaussian_like(inputs, generator("power iteration"))
    for _ in range(ITERATIONS):
        _, image = torch.autograd.functional.jvp(network, inputs, direction / direction.norm())
        _, direction = torch.autograd.functional.vjp(network, inputs, image)
    return float(image.norm())


def results(run: Run) -> pd.DataFrame:
    """A row for each `scale` of a batchnorm ReLU network's input, with `lipschitz` and `nlc`."""
    rng, architecture = (
        generator(run.seed, "lipschitz"),
        Architecture(5, Activation("ReLU"), "batch"),
    )
    network = MLP(architecture, architecture.widths(WIDTH, WIDTH, 10), rng).requires_grad_(False)
    noise = torch.from_numpy(rng.standard_normal((EXAMPLES, WIDTH)))
    return pd.DataFrame(
        {
            "scale": scale,
            "lipschitz": largest_stretch(network, scale * noise),
            "nlc": measure_nonlinearity(network, scale * noise).nlc,
        }
        for scale in SCALES
    ).assign(changed=run.changes_to(__name__))
