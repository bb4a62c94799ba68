from .metrics.affinity import affinity_score as affinity_score
from .plots.signatures import plot_signatures as plot_signatures
from .probing.activation_nlc import nlc_by_layer as nlc_by_layer
from .probing.diagnosis.report import diagnose as diagnose
from .probing.dilution import dilute as dilute
from .probing.nlc import nonlinearity_coefficient as nonlinearity_coefficient
from .probing.signature import nonlinearity_signature as nonlinearity_signature
from .studies.bridge.benchmark import trained_networks as trained_networks
