"""All that a lesson imports, gathered from the rest of the package."""

from IPython.display import Markdown

from replication.course.checks import check
from replication.course.display import beside_the_published, explore, show, source
from replication.datasets.classification import Subset
from replication.datasets.user_data import OwnData
from replication.escaping import markdown_table
from replication.metrics.affinity import measure_affinity
from replication.metrics.approximability import nlc_tau
from replication.metrics.informative_region import informative_region
from replication.metrics.layerwise import layerwise_metrics
from replication.metrics.pooling import AUTHORS, CONVENTIONS, SLIDES
from replication.networks.activations import ACTIVATIONS, NONLINEARITIES, Activation
from replication.networks.architecture import Architecture
from replication.networks.mlp import MLP
from replication.networks.sampler import sample_architecture
from replication.numerics import gaussian_mean, generator
from replication.publishing.exhibits import (
    footer,
    save_figure,
    save_picture,
    save_table,
    write_table_csv,
)
from replication.publishing.parameters import start_run
from replication.store.files import write_atomically
from replication.studies.registry import all_settings
from replication.studies.run import Run
from replication.training.problem import make_problem
from replication.training.schedule import Schedule
from replication.training.search import StoppingRule, search_step_size

SETTINGS = all_settings()

__all__ = [
    "ACTIVATIONS", "AUTHORS", "CONVENTIONS", "MLP", "NONLINEARITIES", "SETTINGS", "SLIDES",
    "Activation", "Architecture", "Markdown", "OwnData", "Run", "Schedule", "StoppingRule",
    "Subset",
    "beside_the_published", "check", "explore", "footer", "gaussian_mean", "generator",
    "informative_region", "layerwise_metrics", "make_problem", "markdown_table",
    "measure_affinity", "nlc_tau", "sample_architecture", "save_figure", "save_picture",
    "save_table", "search_step_size", "show", "source", "start_run", "write_atomically",
    "write_table_csv",
]  # fmt: skip
