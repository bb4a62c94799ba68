"""Each rule says `replicated` on synthetic measurements made to fit the slides, and `differs` once
they are spoilt."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torchvision

from replication.claims import (
    affinity_functions,
    affinity_signatures,
    affinity_zoo,
    beside,
    published,
    scorecard,
)
from replication.metrics.pooling import AUTHORS, CONVENTIONS
from replication.networks.catalogue import EARLY, PUBLISHED
from replication.studies import on_a_line, theorems
from tests.claims import test_rules
from tests.claims.synthetic import frame, scaled, shuffled
from tests.claims.test_rules import assert_passes_nothing_it_should_not, verdicts


def maps():
    cells = {"ReLU": [0.1, 1, 1], "GELU": [0.1, 0.5, 1], "sigmoid": [0.6, 0.8, 1]}
    rows = frame({"activation": n, "grid": "fine", "affinity": s} for n in cells for s in cells[n])
    return rows.assign(mean=0, sigma=1)


def poolings():
    cells = product(("pool first", "activate first"), "abc")
    return frame(
        {"order": o, "activation": "ReLU", "reduction": r, "affinity": ord(r) / 200}
        for o, r in cells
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
    cells = product(CONVENTIONS, ("CIFAR-10", "untrained"), range(5), (64, 512), range(12))
    rows = frame([*cells]).rename(
        columns=dict(enumerate(["convention", "training", "number", "images", "layer"]))
    )
    return rows.assign(
        model="VGG",
        affinity=0.5 + 0.2 * (rows.training == "untrained") + rng.normal(0, 0.01, len(rows)),
    )


def noisy(rows):
    return rows.assign(affinity=np.random.default_rng(1).normal(5, 2, len(rows)))


@cache
def zoo():
    """The 33 models, of 60 layers each, with every published trend."""
    rng, tables, layer = np.random.default_rng(0), [], np.arange(60)
    for entry in PUBLISHED:
        age, vit = entry.year - 2012, entry.family == "ViT"
        position = np.ones(60, int) if vit else layer % 2 + 1
        level = 0.45 - 0.03 * np.log(entry.flops_per_image / 1e9) - 0.1 if vit else 0.5 + 0.03 * age
        swing = 0 if vit else age * (0.01 if entry.family in EARLY else 0.09)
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
    models = pd.concat(tables).assign(stand_in=False, changed="", repeat=False, formulas="authors")
    return pd.concat([models.assign(convention=name) for name in CONVENTIONS], ignore_index=True)


def with_low_swins():
    return zoo().assign(affinity=lambda rows: rows.affinity.mask(rows.family == "Swin", 0.25))


def with_published_correlations():
    """Each rival mixes the score with a curve that is orthogonal to it. DenseNet's last call, which
    the authors never saw, is far from all the others."""
    angle, tables = np.linspace(0, 2 * np.pi, 20, endpoint=False), []
    for model in ("vgg16", "densenet121"):
        calls = zoo()[(zoo().model == model) & (zoo().convention == AUTHORS)]
        rivals = {
            name: r * np.sin(angle) + np.sqrt(1 - r**2) * np.cos(angle)
            for name, r in published.CRITERIA_BY_MODEL[model].items()
        }
        tables.append(calls[:20].assign(affinity=0.5 + 0.1 * np.sin(angle), **rivals))
    return pd.concat([*tables, calls[20:21].assign(affinity=1.0, norm=100.0)], ignore_index=True)


def deviations():
    sizes = {"noise": -0.1, "other photographs": 0.01}
    return frame(
        {"convention": name, "model": model, "dataset": data, "deviation": size + ord(model) / 1e5}
        for name, model, (data, size) in product(CONVENTIONS, "abc", sizes.items())
    )


def resnets():
    return frame(
        {"convention": name, "skips": skips, "number": seed, "block": block, "position": position}
        | {"affinity": 0.5 + (0.3 * skips + (block + seed) / 1000) * (position - 1)}
        for name, skips, seed in product(CONVENTIONS, (True, False), range(5))
        for block, position in product(range(9), (1, 2))
    ).assign(state="trained", accuracy=0.7, model="ResNet-20")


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
    (affinity_signatures.vits_are_less_linear, with_low_swins, shuffled("affinity")),
    (affinity_signatures.one_activation_a_block, zoo, scaled(2, "position")),
    (affinity_signatures.datasets, deviations, lambda rows: rows.assign(deviation=0.1)),
    (affinity_signatures.skips_cause_shaking, resnets, lambda rows: rows.assign(skips=~rows.skips)),
    (
        affinity_signatures.pooling_in_a_resnet,
        zoo,
        lambda rows: rows.assign(
            affinity=rows.affinity - 0.2 * rows.convention.str.contains("chan")
        ),
    ),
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
    (affinity_zoo.criteria_by_model, with_published_correlations, mirrored),
    (affinity_zoo.clustering, zoo, alike),
]


@pytest.mark.parametrize(("rule", "make", "spoil"), RULES, ids=[each[0].__name__ for each in RULES])
def test_each_rule_can_say_replicated_and_differs(rule, make, spoil):
    measured = make()
    assert verdicts(rule(measured)) == {"replicated"}
    assert verdicts(rule(spoil(measured))) == {"differs"}


@pytest.mark.parametrize(("rule", "make", "spoil"), RULES, ids=[each[0].__name__ for each in RULES])
def test_no_rule_passes_on_missing_constant_changed_or_stand_in_results(rule, make, spoil):
    def judged(rows):
        return affinity_zoo.judge(rows, rows, [rule])

    across_models = rule.__module__ == affinity_zoo.__name__
    assert_passes_nothing_it_should_not(judged if across_models else rule, make())


def test_every_row_of_the_scorecard_comes_from_a_rule_that_is_seen_to_fail():
    """A rule may also only gather the claims of others, which must then be tested themselves."""
    tested = {each[0] for each in (*RULES, *test_rules.RULES)}
    tested |= {affinity_functions.theorems, affinity_zoo.reanalysis, affinity_zoo.medians}  # below
    for rule in set(scorecard.rules()) - tested:
        assert "judge" in rule.__code__.co_names, f"{rule.__name__} is in no list of rules"
        parts = {getattr(affinity_zoo, name) for name in rule.__code__.co_names if name != "judge"}
        assert parts <= tested


def test_a_theorem_needs_every_trial():
    sides = theorems.results(0, trials=3)
    sides.loc[1:, ["exact", "gaussian", "residual"]] = np.nan
    assert verdicts(affinity_functions.theorems(sides)) == {"not run"}


def test_equal_widths_are_not_narrower():
    *_, narrow = affinity_functions.activation_maps(maps().assign(affinity=[0.1, 0.5, 1] * 3))
    assert narrow.verdict == "differs"


def test_weights_that_learnt_nothing_pass_nothing():
    assert verdicts(affinity_signatures.shaking(zoo().assign(pretrained=False))) == {"not run"}
    assert verdicts(affinity_signatures.weights(vgg().assign(accuracy=0.1))) == {"inconclusive"}


def test_a_verdict_names_a_substitute_model():
    for model, verdict in {"VGG16": "replicated", "VGG-9": "replicated on a substitute"}.items():
        assert affinity_signatures.batch_size(vgg().assign(model=model))[0].verdict == verdict


def test_a_claim_about_models_counts_models_and_not_their_layers():
    few = zoo().query("model in ('resnet18', 'resnet50', 'vit_b_16', 'vit_l_16')")
    assert "n = 4)" in affinity_signatures.vits_are_less_linear(few)[1].measured
    assert "n = 2)" in affinity_signatures.shaking(few)[0].measured


def test_a_claim_about_one_architecture_counts_seeds_and_not_layers():
    """Student's t for 4 degrees of freedom is 2.776, and these leads have a standard error of
    0.0707. One seed settles nothing, however many blocks it has."""
    rows = resnets()
    lead = (0.1 + 0.1 * rows.number) * rows.skips
    rows = rows.assign(affinity=0.4 + lead * (rows.position - 1))
    cause, _ = affinity_signatures.skips_cause_shaking(rows)
    assert cause.measured == "0.300 (0.104 to 0.496; n = 5)"
    alone = affinity_signatures.skips_cause_shaking(resnets().query("number == 0"))
    assert verdicts(alone) == {"inconclusive"}
    assert "n = 5)" in affinity_signatures.batch_size(vgg())[0].measured


def test_the_gap_between_seeds_has_the_jackknifes_interval():
    """The gaps are 0.01, 0.02 and 0.03, and leaving out a seed leaves one of them. So the standard
    error is √(2/3 · 0.0002) = 0.01155, and t for 2 degrees of freedom is 4.303."""
    rows = vgg().query("training == 'CIFAR-10' and number < 3")
    rows = rows.assign(affinity=rows.layer / 20 + rows.number.map({0: 0, 1: 0.01, 2: 0.03}))
    assert affinity_signatures.weights(rows)[0].measured == "0.0200 (0.00 to 0.0697; n = 3)"


def test_only_the_authors_formulas_are_held_to_their_numbers():
    assert verdicts(affinity_zoo.criteria(zoo().drop(columns="formulas"))) == {"not run"}


def test_the_theorems_hold_and_can_fail():
    sides = theorems.results(0, trials=3)
    assert verdicts(affinity_functions.theorems(sides)) == {"replicated"}
    spoilt = sides.assign(exact=0.1, residual=1.1)
    assert verdicts(affinity_functions.theorems(spoilt)) == {"differs"}
    *_, only_if = affinity_functions.theorems(sides.assign(gaussian=sides.exact))
    assert only_if.verdict == "differs"


FEW = "model in ('vgg16', 'resnet18', 'resnet50', 'vit_b_16', 'vit_l_16')"


def test_a_few_models_leave_a_claim_open_whatever_the_small_zoo_gives():
    few, rules = zoo().query(FEW), [affinity_zoo.history, affinity_zoo.accuracy]
    claims = affinity_zoo.across_models(few, zoo()) + affinity_zoo.judge(few, zoo(), rules)
    assert verdicts(claims) == {"inconclusive", "not run"}
    of_two_vits = [claim for claim in claims if claim.id.endswith("_vit")]
    assert verdicts(of_two_vits) == {"not run"}
    assert all("this run has 2." in claim.reason for claim in of_two_vits)
    assert all("decide nothing, give" in claim.note for claim in claims)
    unreal = affinity_zoo.across_models(few, zoo().assign(stand_in=True))
    assert not any("decide nothing" in claim.note for claim in unreal)


def test_a_trend_through_the_years_counts_families():
    assert "n = 6)" in affinity_zoo.history(zoo())[0].measured
    assert "n = 7)" in affinity_zoo.reanalysis(beside.authors_models())[0].measured


def test_an_interval_holds_only_values_that_are_possible():
    few = zoo().query(FEW)
    few = few.assign(affinity=few.affinity.mask(few.model == "resnet18", few.affinity / 5))
    shakes, linear = affinity_signatures.shaking(few)
    assert "(-1.00 to 1.00; " in shakes.measured
    assert "(0.00 to 1.00; " in linear.measured
    assert "(0.00 to 0.500; " in affinity_zoo.early_convnets(few)[0].measured


def test_the_reanalysis_can_say_differs():
    models = beside.authors_models()
    backwards = models.assign(year=models.year.mask(models.year < 2020, 4030 - models.year))
    median, *_ = affinity_zoo.reanalysis(backwards)
    assert (median.id, median.verdict) == ("affinity_history_median_published", "differs")


def test_a_median_is_held_to_the_authors_and_other_weights_are_a_substitute():
    rows = zoo().query("model in ('resnet18', 'densenet121')")
    rows = rows.assign(model=rows.model.replace("resnet18", "ResNet-18"), affinity=0.76)
    found = {claim.id: claim.verdict for claim in affinity_zoo.medians(rows)}
    assert found == {
        "affinity_median_resnet_18": "differs on a substitute",
        "affinity_median_densenet121": "replicated",
    }


def test_only_pretrained_weights_get_a_published_accuracy():
    rows = pd.DataFrame({"model": "VGG-16", "pretrained": [True, False], "accuracy": np.nan})
    assert beside.accuracy(rows).accuracy.fillna(0).tolist() == [published.ACCURACY["VGG-16"], 0]


def test_the_authors_vits_have_torchvisions_numbers():
    for name, (parameters, accuracy) in published.VITS.items():
        meta = torchvision.models.get_model_weights(name).DEFAULT.meta
        assert parameters == meta["num_params"]
        assert 100 * accuracy == pytest.approx(meta["_metrics"]["ImageNet-1K"]["acc@1"])
