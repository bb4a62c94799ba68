"""Rule 1 again, with test errors that are exact enough to order the best networks."""

from dataclasses import replace

import pandas as pd

from replication import studies
from replication.claims.nlc_trained import best_nlc
from replication.claims.verdicts import Claim, rule


@rule(studies.larger_test.results)
def best_nlc_on_generated_waves(networks: pd.DataFrame) -> list[Claim]:
    return [
        replace(claim, id=f"{claim.id}_larger_test", claim=f"{claim.claim}, on a larger test set")
        for claim in best_nlc(networks.assign(test_error=networks.generated_test_error))
    ]
