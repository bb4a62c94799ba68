"""Rule 1 again, with test errors that are exact enough to order the best networks."""

import pandas as pd

from replication import studies
from replication.claims.nlc_trained import rule1
from replication.claims.verdicts import Claim, rule


@rule(studies.larger_test.results)
def best_nlc_on_generated_waves(networks: pd.DataFrame) -> list[Claim]:
    claim = rule1(studies.scale.DATASET, networks.assign(test_error=networks.generated_test_error))
    return [claim.restated("larger_test", "on a larger test set")]
