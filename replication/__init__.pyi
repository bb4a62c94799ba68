from .metrics.activation_nlc import nlc_by_layer as nlc_by_layer
from .metrics.affinity import affinity_score as affinity_score
from .metrics.dilution import dilute as dilute
from .metrics.nlc import nonlinearity_coefficient as nonlinearity_coefficient
from .metrics.signature import nonlinearity_signature as nonlinearity_signature
from .plots.signatures import plot_signatures as plot_signatures
from .studies.bridge.benchmark import trained_networks as trained_networks
