"""The step-size search, on a fixed sample of architectures and generated waves."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import torch

from benchmarks.baselines import plain_search
from benchmarks.harness import Outcome, require_agreement, timed
from replication.datasets.classification import Subset
from replication.networks.architecture import parameter_count
from replication.networks.mlp import MLP
from replication.networks.sampler import sample_architecture
from replication.numerics import generator
from replication.studies.nlc.training import epoch_flops
from replication.training.engine import OperatorEngine
from replication.training.ensemble import layers_of
from replication.training.fused import kernel_for
from replication.training.problem import Problem, pose
from replication.training.replay import own_stream
from replication.training.schedule import Schedule
from replication.training.search import StoppingRule, first_step_size, search_step_size
from replication.training.trainer import Cohort, MakeEngine, best_engine, train

WAVES = Subset("waveform", 3000, 1000).stand_in()
RULE = StoppingRule(patience=4)
SHORT = Schedule(first_patience=4, later_patience=2, divisions=3, most_epochs=10)


def sample(count: int, parameters: int, schedule: Schedule, device: torch.device) -> list[Problem]:
    problems = []
    for number in range(count):
        rng = generator("benchmark", number)
        architecture = sample_architecture(rng)
        network = MLP(architecture, architecture.widths_for_budget(40, 3, parameters), rng)
        problems.append(pose(network, WAVES.train, WAVES.validation, schedule, device=device))
    return problems


def check(case: str, problem: Problem) -> None:
    """Compare one step in float64. Over many, a chaotic network drifts apart by rounding alone."""
    batch, device = WAVES.train.take(range(250)), problem.train.inputs.device
    exact = pose(problem.network, batch, batch, SHORT, dtype=torch.float64, device=device)
    network, step = exact.network, first_step_size(exact)
    with own_stream(device):
        cohort = Cohort.start(exact, runs=1)
        cohort.step_sizes.fill_(step)
        cohort.engine.train_epoch(0)

    exact.loss(network(exact.train.inputs), exact.train.labels).backward()
    pairs = zip(layers_of(cohort.state), network.linears, strict=True)
    ours = torch.cat(
        [(weights[0] - each.weight.detach()).flatten() for (weights, _), each in pairs]
    )
    plain = torch.cat([-step * each.weight.grad.flatten() for each in network.linears])
    require_agreement(case, float((ours - plain).norm() / plain.norm()), 1e-4)


def small_networks(device: torch.device) -> Iterator[Outcome]:
    case, ours, plain, graphs = "search, 20,000 parameters", 0.0, 0.0, 0.0
    torch.optim.SGD([torch.zeros(1)])  # its first use imports the compiler, which takes seconds
    for problem in sample(8, 20_000, SHORT, device):
        check(case, problem)
        ours += timed(partial(search_step_size, problem, RULE))[0]
        plain += timed(partial(plain_search, problem, RULE))[0]
        if device.type == "cuda":
            trainer = partial(train, engine=OperatorEngine)
            graphs += timed(partial(search_step_size, problem, RULE, trainer=trainer))[0]
    yield Outcome(case, plain / ours, 4, f"{ours:.1f} s against {plain:.1f} s")
    if graphs:
        detail = f"{graphs:.1f} s against {plain:.1f} s"
        yield Outcome(f"{case}, CUDA graphs only", plain / graphs, 4, detail)


def shared_gpu(device: torch.device) -> Iterator[Outcome]:
    """Many searches at once, which is what the fused kernel is for."""
    problems, jobs = sample(24, 50_000, replace(SHORT, most_epochs=40), device), 12

    def seconds(engine: MakeEngine, jobs: int) -> float:
        search = partial(search_step_size, rule=RULE, trainer=partial(train, engine=engine))
        with ThreadPoolExecutor(jobs) as threads:
            return timed(lambda: list(threads.map(search, problems)))[0]

    check("sharing", problems[0])
    kernel_for(problems[0])  # compiled before the clock starts
    fused = seconds(best_engine, jobs)
    for rival, engine, count in (("CUDA graphs", OperatorEngine, jobs), ("1 job", best_engine, 1)):
        other = seconds(engine, count)
        detail = f"{fused:.1f} s against {other:.1f} s"
        yield Outcome(f"{jobs} jobs on one GPU, against {rival}", other / fused, 1, detail)


def large_networks(device: torch.device) -> Iterator[Outcome]:
    """Counts the FLOPs of matrix products in training and validation, and all of the time."""
    case, flops, seconds = "search, 1,000,000 parameters", 0, 0.0
    schedule = SHORT if device.type == "cuda" else replace(SHORT, most_epochs=2)
    for problem in sample(4, 1_000_000, schedule, device):
        check(case, problem)
        elapsed, search = timed(partial(search_step_size, problem, RULE))
        flops += search.epochs * epoch_flops(parameter_count(problem.network.widths), 3000, 1000)
        seconds += elapsed

    side = 8192 if device.type == "cuda" else 2048
    matrix = torch.randn(side, side, device=device)
    peak = 2 * side**3 / timed(lambda: matrix @ matrix, repeats=5)[0]
    detail = f"{flops / seconds / 1e9:,.0f} of the matmul rate's {peak / 1e9:,.0f} GFLOP/s"
    yield Outcome(case, flops / seconds / peak, 0.6, detail)
