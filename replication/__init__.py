"""Two measures of how non-linear a neural network is.

The names exported here are the public interface. Every submodule is internal.
"""

from replication.metrics.affinity import affinity_score
from replication.metrics.nlc import nonlinearity_coefficient
from replication.metrics.signature import nonlinearity_signature

__all__ = ["affinity_score", "nonlinearity_coefficient", "nonlinearity_signature"]
