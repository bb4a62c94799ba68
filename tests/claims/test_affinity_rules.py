"""Each rule says `replicated` on synthetic measurements made to fit the slides, and `differs` once
they are spoilt."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from replication.claims import affinity_functions, affinity_signatures, affinity_zoo, published
from replication.metrics.pooling import CONVENTIONS
from replication.networks.catalogue import EARLY, PUBLISHED
from replication.studies import on_a_line, theorems
from tests.claims.test_rules import frame, scaled, shuffled, verdicts


def maps():
    cells = {"ReLU": [0.1, 1, 1], "GELU": [0.1, 0.5, 1], "sigmoid": [0.6, 0.8, 1]}
    return frame({"activation": n, "grid": "fine", "affinity": s} for n in cells for s in cells[n])


def poolings():
    cells = product(("pool first", "activate first"), "abc")
    return frame(
        {"order": o, "activation": "ReLU", "reduction": r, "affinity": 0.6} for o, r in cells
    )


def shrunk():
    return frame(
        {"activation": name, "shrinkage": shrinkage, "dimension": d, "affinity": score}
        for (name, score), shrinkage, d in product(
            published.SHRUNK_SCORES.items(), (True, False), (1, 2)
        )
    )


def vgg():
    rng = np.random.default_rng(0)
    cells = product(CONVENTIONS, ("CIFAR-10", "untrained"), range(3), (64, 512), range(12))
    rows = frame([*cells]).rename(
        columns=dict(enumerate(["convention", "training", "number", "images", "layer"]))
    )
    return rows.assign(
        model="VGG",
        affinity=0.5 + 0.2 * (rows.training == "untrained") + rng.normal(0, 0.01, len(rows)),
    )


def noisy(rows):
    return rows.assign(affinity=np.random.default_rng(1).normal(5, 2, len(rows)))


def zoo():
    """The 33 models, of 60 layers each, with every published trend."""
    rng, tables, layer = np.random.default_rng(0), [], np.arange(60)
    for entry in PUBLISHED:
        age, vit = entry.year - 2012, entry.family == "ViT"
        position = np.ones(60, int) if vit else layer % 2 + 1
        level = 0.45 - 0.03 * np.log(entry.flops_per_image / 1e9) - 0.1 if vit else 0.5 + 0.03 * age
        swing = 0 if vit or entry.family in EARLY else 0.02 * age + 0.2
        wiggle = rng.standard_normal(60)
        score = level + swing * (position - 1) + 0.002 * wiggle
        unit = (score - score.mean()) / score.std()
        rivals = {
            name: r * unit + np.sqrt(1 - r**2) * rng.standard_normal(60)
            for name, (r, _) in published.CRITERIA_CORRELATIONS.items()
        }
        table = pd.DataFrame(
            {"layer": layer, "block": layer // 2, "position": position, "affinity": score, **rivals}
        )
        accuracy = 1 - score.min() if vit else score.max() / score.mean()
        tables.append(
            table.assign(
                model=entry.title,
                family=entry.family,
                year=entry.year,
                parameters=entry.flops_per_image,
                accuracy=accuracy,
            )
        )
    models = pd.concat(tables).assign(stand_in=False, repeat=False)
    return pd.concat([models.assign(convention=name) for name in CONVENTIONS], ignore_index=True)


def deviations():
    cells = product(CONVENTIONS, range(10))
    return frame({"convention": name, "dataset": "noise", "deviation": -0.1} for name, _ in cells)


def mirrored(rows):
    return rows.assign(affinity=1 - rows.affinity)


def alike(rows):
    return rows.assign(
        affinity=rows.layer % 3 * 0.3
        + rows.groupby("model").ngroup().map(lambda n: n * 7 % 33) / 1000
    )


RULES = [
    (
        affinity_functions.polynomials,
        on_a_line.polynomials,
        lambda rows: rows.assign(affinity=rows.power / 1000),
    ),
    (affinity_functions.relu_domains, on_a_line.relu_domains, mirrored),
    (
        affinity_functions.activation_maps,
        maps,
        lambda rows: rows.assign(affinity=[0.5] * 3 + [0.5, 1, 1] + [0] * 3),
    ),
    (affinity_functions.pooling, poolings, lambda rows: rows.assign(affinity=rows.index / 10)),
    (affinity_functions.shrinkage, shrunk, lambda rows: rows.assign(affinity=rows.dimension)),
    (affinity_signatures.batch_size, vgg, lambda rows: rows.assign(affinity=rows.images / 1000)),
    (affinity_signatures.weights, vgg, noisy),
    (affinity_signatures.shaking, zoo, mirrored),
    (affinity_signatures.vits_are_less_linear, zoo, shuffled("affinity")),
    (affinity_signatures.one_activation_a_block, zoo, scaled(2, "position")),
    (affinity_signatures.datasets, deviations, scaled(0.01, "deviation")),
    (affinity_zoo.early_convnets, zoo, noisy),
    (
        affinity_zoo.history,
        zoo,
        lambda rows: rows.assign(
            year=np.where(rows.year < 2020, 4030 - rows.year, rows.year),
            parameters=1 / rows.parameters,
        ),
    ),
    (affinity_zoo.accuracy, zoo, scaled(-1, "accuracy")),
    (
        affinity_zoo.criteria,
        zoo,
        lambda rows: rows.assign(**dict.fromkeys(published.CRITERIA_CORRELATIONS, rows.affinity)),
    ),
    (affinity_zoo.clustering, zoo, alike),
]


@pytest.mark.parametrize(("rule", "make", "spoil"), RULES, ids=[each[0].__name__ for each in RULES])
def test_each_rule_can_say_replicated_and_differs(rule, make, spoil):
    measured = make()
    assert verdicts(rule(measured)) == {"replicated"}
    assert verdicts(rule(spoil(measured))) == {"differs"}


def test_the_theorems_hold_and_the_remark_on_equality_is_their_opposite():
    sides = theorems.results(0, trials=3)
    *true, remark = affinity_functions.theorems(sides)
    *spoilt, reversed_remark = affinity_functions.theorems(sides.assign(exact=0.1, residual=1.1))
    assert verdicts([*true, reversed_remark]) == {"replicated"}
    assert verdicts([*spoilt, remark]) == {"differs"}


def test_the_small_zoo_informs_a_claim_about_imagenet_but_never_decides_it():
    models, rules = zoo(), [affinity_zoo.accuracy]
    few = models[models.family == "ResNet"]
    assert verdicts(affinity_zoo.judge(models, few, rules)) == {"replicated"}
    claims = affinity_zoo.judge(few, models, rules)
    assert verdicts(claims) == {"inconclusive"}
    assert "Only 5 ImageNet models ran" in claims[0].note
    assert "would call “replicated”" in claims[0].note
    assert verdicts(affinity_zoo.judge(few, models.assign(stand_in=True), rules)) == {"not run"}
