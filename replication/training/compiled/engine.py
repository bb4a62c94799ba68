"""What the kernels need, made from a problem: arrays that share the tensors' memory, and room."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from replication.datasets.dataset import Split
from replication.errors import BadInput
from replication.networks import mlp
from replication.networks.activations import Activation
from replication.numerics import batches
from replication.training import optimisers
from replication.training.compiled import activations, epoch
from replication.training.compiled.passes import Buffers, Network
from replication.training.compiled.vectors import BYTES
from replication.training.derivatives import value_and_derivative
from replication.training.engine import Engine
from replication.training.problem import Problem

TILE_COLUMNS = 4 * (BYTES // 4)  # four vectors of float32
WIDE = 80  # from here on, the signals of all layers no longer fit in the cache


class CompiledEngine(Engine):
    """Its weights are one vector: each layer's matrix in turn, with the biases as a last column."""

    name = "compiled"
    compiles_activation = True

    def __init__(self, problem: Problem, state: list[Tensor]):
        super().__init__(problem, state)
        activation, dtype = problem.network.architecture.activation, state[0].dtype
        formula = find_formula(activation, dtype) if self.compiles_activation else -1
        if formula is None:
            raise BadInput(
                f"the compiled engine has no formula for the activation {activation.name}"
            )
        self.network = _describe(problem.network, formula)
        self.train = _examples(problem.train, problem.schedule.batch_size)
        self.validation = _examples(problem.validation, problem.schedule.batch_size)
        largest_batch = max(self.train.borders[1], self.validation.borders[1])
        widths = problem.network.widths
        shares_x = self.compiles_activation and max(widths[1:]) >= WIDE
        self.room = _buffers(widths, largest_batch, shares_x, dtype)
        self.gradient = state[0].new_zeros(state[0].shape[-1] if len(state) > 1 else 0).numpy()

    @staticmethod
    def group_size(problem: Problem, runs: int) -> int:
        return 1  # which then has the cache to itself

    @staticmethod
    def pack(network: mlp.MLP) -> list[Tensor]:
        matrices = [torch.column_stack(tuple(linear.parameters())) for linear in network.linears]
        return [torch.cat([matrix.flatten() for matrix in matrices]).view(1, 1, 1, -1)]

    def unpack(self, state: list[Tensor], run: int) -> Tensor:
        layers = np.split(state[0].numpy()[0, run, 0], self.network.starts[1:])
        matrices = map(np.reshape, layers, [(rows, -1) for rows in self.network.widths[1:]])
        parts = [part for matrix in matrices for part in (matrix[:, :-1].ravel(), matrix[:, -1])]
        return torch.from_numpy(np.concatenate(parts))

    def train_epoch(self, number: int, step_sizes: Sequence[float]) -> None:
        examples = self.train._replace(order=self.problem.epoch_order(number).numpy())
        scale = float(self.problem.output_scale)
        constants = (optimisers.BETA1, optimisers.BETA2, optimisers.EPSILON)
        for run, size in enumerate(step_sizes):
            weights, *adam = (tensor.numpy()[0, run, 0] for tensor in self.state)
            mean, square, steps = adam or [self.gradient] * 3
            arrays = self.gradient, mean, square, steps
            step = epoch.Step(scale, float(size), *arrays, *map(float, constants))
            with _blas().limit(limits=1):
                self.train_run(examples, step, weights)

    def validation_outputs(self) -> Tensor:
        weights = self.state[0][0, :, 0]
        outputs = weights.new_empty(self.runs, self.network.widths[-1], len(self.validation.order))
        for each in zip(weights.numpy(), outputs.numpy(), strict=True):
            self.predict_run(*each)
        return outputs

    def train_run(self, examples: epoch.Examples, step: epoch.Step, weights: np.ndarray) -> None:
        epoch.train_epoch(self.network, self.room, examples, step, weights)

    def predict_run(self, weights: np.ndarray, outputs: np.ndarray) -> None:
        epoch.predict(self.network, self.room, self.validation, weights, outputs)


@cache
def _blas() -> ThreadpoolController:
    """Threads would slow such small products, and would not flush denormals."""
    return ThreadpoolController().select(user_api="blas")


def find_formula(activation: Activation, dtype: torch.dtype) -> int | None:
    """The compiled τ that has the values and derivatives of `activation`'s, if there is one.

    A name would not do, since a reader may have edited the function behind it.
    """
    sizes = torch.cat([torch.logspace(-9, 9, 200), torch.linspace(0.013, 12, 400)])
    s = torch.cat([-sizes, torch.zeros(1), sizes]).to(dtype)[None]
    expected = torch.cat(value_and_derivative(activation.unscaled, s.double())).numpy()
    tolerance = 16 * torch.finfo(dtype).eps * (1 + abs(expected))
    constants = np.array([activation.dilation, activation.shift, 1, 0, 0], s.numpy().dtype)
    for formula in range(len(activations.FORMULAS)):
        found = np.ones_like(expected, constants.dtype)
        candidate = activations.Activation(formula, *constants)
        activations.tabulate(candidate, s.numpy(), found[:1], found[1:])
        if np.isfinite(expected).all() and (abs(found - expected) <= tolerance).all():
            return formula
    return None


def _describe(network: mlp.MLP, formula: int) -> Network:
    architecture, activation = network.architecture, network.architecture.activation
    projection = network.projection.contiguous().numpy()
    real = projection.dtype.type
    constants = (activation.dilation, activation.shift, *activation.coefficients)
    sizes = [(fan_in + 1) * fan_out for fan_in, fan_out in pairwise(network.widths)]
    return Network(
        widths=np.array(network.widths),
        starts=np.cumsum([0, *sizes[:-1]]),
        activation=activations.Activation(formula, *map(real, constants)),
        has_batchnorm=architecture.normalisation == "batch",
        has_layer_norm=architecture.normalisation == "layer",
        epsilon=real(mlp.EPSILON),
        skip_strength=real(architecture.skip_strength),
        skips_normalisation=architecture.skip_start == "linear",
        projection=projection,
    )


def _examples(split: Split, batch_size: int) -> epoch.Examples:
    order = torch.arange(len(split))
    borders = np.cumsum([0, *map(len, batches(order, batch_size))])
    inputs, labels = split.inputs.detach().contiguous(), split.labels.long().contiguous()
    return epoch.Examples(inputs.numpy(), labels.numpy(), order.numpy(), borders)


def _buffers(widths: list[int], batch_size: int, shares_x: bool, dtype: torch.dtype) -> Buffers:
    def ones(*shape: int) -> np.ndarray:
        return torch.ones(shape, dtype=dtype).numpy()  # torch aligns it to a cache line

    depth, widest = len(widths) - 1, max(widths[1:])
    columns = TILE_COLUMNS * math.ceil(batch_size / TILE_COLUMNS)
    kept = 1 if shares_x else depth
    return Buffers(
        batch=ones(widths[0] + 1, columns),
        rows=np.zeros(columns, np.uint64),
        used=ones(columns),
        s=ones(depth, widest, columns),
        inverse_sigma=ones(depth, max(widest, columns)),
        x=ones(kept, widest + 1, columns),
        derivatives=ones(kept, widest, columns),
        skip=ones(widest, columns),
        g=ones(2, widest, columns),
        sums=ones(2, columns),
        panel=ones(1, (max(widths) + 1) * TILE_COLUMNS),
    )
