from .metrics.affinity import affinity_score as affinity_score
from .metrics.nlc import nonlinearity_coefficient as nonlinearity_coefficient
from .metrics.signature import nonlinearity_signature as nonlinearity_signature
