"""The engine for small networks on CUDA: `fused.cu` trains a whole epoch in one launch.

Even as a graph, a narrow network's step is hundreds of kernels that each occupy the GPU for next
to no work. Here a run occupies one multiprocessor, and other tasks' runs use the rest.
"""

import ctypes
import math
import threading
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from replication.networks.activations import NONLINEARITIES
from replication.networks.architecture import NORMALISATIONS, parameter_count
from replication.networks.mlp import EPSILON
from replication.training.nvrtc import Kernel
from replication.training.problem import Problem

MOST_PARAMETERS = 100_000  # beyond this, one multiprocessor is too little for a run
THREADS = 512
MODES = ("validate", "SGD", "Adam")

_ONE_COMPILATION = threading.Lock()


class Job(ctypes.Structure):
    """The struct of the same name in `fused.cu`."""

    _fields_ = tuple(
        (name, kind)
        for kind, names in (
            (ctypes.c_void_p, "layers projection examples step_sizes labels"),
            (ctypes.c_void_p, "adam_steps mistakes scratch"),
            (ctypes.c_int, "mode depth count batches widest pitch"),
            (ctypes.c_int, "normalisation nonlinearity skips_normalisation"),
            (ctypes.c_double, "skip_strength output_scale epsilon dilation shift"),
            (ctypes.c_double, "scale offset slope"),
        )
        for name in names.split()
    )


Launch = Callable[[int, Job], None]


def source(dtype: torch.dtype, threads: int = THREADS, warp: int = 32) -> str:
    real = {torch.float32: "float", torch.float64: "double"}[dtype]
    header = f"using real = {real};\nconstexpr int THREADS = {threads}, WARP = {warp};\n"
    return header + Path(__file__).with_suffix(".cu").read_text(encoding="utf-8")


def kernel_for(problem: Problem) -> Launch | None:
    """The compiled kernel, if it suits the problem and can be had."""
    inputs = problem.train.inputs
    if not inputs.is_cuda or parameter_count(problem.network.widths) > MOST_PARAMETERS:
        return None
    with _ONE_COMPILATION:
        return _compiled(inputs.dtype, inputs.device)


@cache
def _compiled(dtype: torch.dtype, device: torch.device) -> Launch | None:
    try:
        return Kernel(source(dtype), "epoch", THREADS, device)
    except (ImportError, RuntimeError) as error:
        message = f"the fused kernel is unavailable ({error}); CUDA graphs take its place"
        warnings.warn(message, stacklevel=2)
        return None


class FusedEngine:
    """An `Engine` that hands the state's addresses to the kernel."""

    costly_to_rebuild = False

    def __init__(self, problem: Problem, state: list[Tensor], step_sizes: Tensor, launch: Launch):
        self.problem, self.launch, self.runs = problem, launch, len(step_sizes)
        network, architecture = problem.network, problem.network.architecture
        activation = architecture.activation
        widest, pitch = max(network.widths[1:]), 32 * math.ceil(problem.schedule.batch_size / 32)

        # The job holds only addresses, so the engine must hold the tensors.
        self.tensors = {
            "layers": _layer_table(state, problem.optimiser == "Adam"),
            "projection": network.projection.contiguous(),
            "step_sizes": step_sizes,
            "adam_steps": state[-1],
            "mistakes": step_sizes.new_zeros(self.runs),
            "scratch": step_sizes.new_empty(self.runs, 3 * architecture.depth + 3, widest, pitch),
        }
        self.state, self.validation_examples = state, problem.validation.inputs.T.contiguous()
        self.job = Job(
            **{name: tensor.data_ptr() for name, tensor in self.tensors.items()},
            depth=architecture.depth,
            widest=widest,
            pitch=pitch,
            normalisation=NORMALISATIONS.index(architecture.normalisation),
            nonlinearity=list(NONLINEARITIES).index(activation.name),
            skips_normalisation=architecture.skip_start == "linear",
            skip_strength=architecture.skip_strength,
            output_scale=problem.output_scale,
            epsilon=EPSILON,
            dilation=activation.dilation,
            shift=activation.shift,
            **activation.coefficients._asdict(),
        )

    def train_epoch(self, epoch: int) -> None:
        train, order = self.problem.train, self.problem.epoch_order(epoch)
        examples = train.inputs.index_select(0, order).T.contiguous()
        self._run(self.problem.optimiser, examples, train.labels.index_select(0, order))

    def count_mistakes(self) -> Tensor:
        mistakes = self.tensors["mistakes"].zero_()
        self._run("validate", self.validation_examples, self.problem.validation.labels.contiguous())
        return mistakes

    def _run(self, mode: str, examples: Tensor, labels: Tensor) -> None:
        job = self.job
        job.mode, job.count = MODES.index(mode), len(labels)
        job.batches = math.ceil(len(labels) / self.problem.schedule.batch_size)
        job.examples, job.labels = examples.data_ptr(), labels.data_ptr()
        self.launch(self.runs, job)


def _layer_table(state: list[Tensor], adam: bool) -> Tensor:
    """A `Layer` struct in each row: three addresses for the weights, three for the biases, fans."""
    count = len(state) // 3 if adam else len(state)
    parts = (0, count, 2 * count) if adam else (0, 0, 0)
    rows = []
    for group in range(0, count, 2):
        layers, _, outputs, inputs = state[group].shape
        stacks = [state[part + group + kind] for kind in (0, 1) for part in parts]
        spans = [(stack.data_ptr(), stack.nbytes // layers) for stack in stacks]
        for layer in range(layers):
            rows.append([start + layer * size for start, size in spans] + [inputs, outputs])
    return torch.tensor(rows).to(state[0].device)
