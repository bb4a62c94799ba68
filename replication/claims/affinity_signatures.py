"""Rules for what the slides say of single signatures. Intervals are over layers or blocks.

They use the authors' convention, from which the published figures come.
"""

import numpy as np
import pandas as pd

from replication.claims.verdicts import Claim, exact_claim, range_claim, slug
from replication.estimates import Estimate, bootstrap, median
from replication.metrics.pooling import AUTHORS, SLIDES
from replication.networks.catalogue import TRADITIONAL
from replication.studies.affinity.comparisons import layers

STABLE = 0.05


def batch_size(measured: pd.DataFrame) -> list[Claim]:
    def movement(convention: str) -> Estimate:
        rows = measured[measured.convention == convention]
        scores = rows.pivot_table("affinity", "layer", "images")
        return bootstrap(np.mean, scores.max(axis=1) - scores.min(axis=1))

    sizes = f"{measured.images.min()} to {measured.images.max():,} images"
    claim = range_claim(
        "affinity_batch_size",
        "A VGG's signature on CIFAR-10 is stable across batch sizes",
        "stable",
        f"the mean range of a layer's scores in {measured.model.iloc[0]}, from {sizes},",
        movement(AUTHORS),
        high=STABLE,
    )
    return [claim.noting(_on_the_slides(movement(SLIDES))).resting_on(measured)]


def weights(measured: pd.DataFrame) -> list[Claim]:
    rows = measured[measured.convention == AUTHORS]
    scores = rows.pivot_table("affinity", "layer", ["training", "number"])
    seeds = scores["CIFAR-10"]
    between_seeds = _mean_gap(seeds, seeds) * seeds.shape[1] / (seeds.shape[1] - 1)
    agree = range_claim(
        "affinity_weights_seeds",
        "Seeds of the same training give the same signature",
        "stable",
        f"the mean gap between two seeds of {measured.model.iloc[0]}",
        bootstrap(np.mean, between_seeds),
        high=STABLE,
    )
    others = [name for name in rows.training.unique() if name != "CIFAR-10"]
    differ = [
        range_claim(
            slug("affinity_weights", name),
            "Other weights give another signature: "
            + (name if name == "untrained" else f"trained on {name}"),
            "a difference",
            "their mean gap to those trained on CIFAR-10, over that between seeds,",
            bootstrap(
                lambda a, b: a.mean() / b.mean(), _mean_gap(scores[name], seeds), between_seeds
            ),
            low=1.5,
        )
        for name in others
    ]
    return [claim.resting_on(measured) for claim in (agree, *differ)]


def shaking(measured: pd.DataFrame) -> list[Claim]:
    """A residual block's last call is the one after its addition."""

    def blocks(convention: str) -> tuple[pd.Series, pd.Series]:
        calls = layers(measured, convention).query("family == 'ResNet' and position > 0")
        by_block = calls.sort_values("position").groupby(["model", "block"]).affinity
        last = by_block.last()
        return last, last - (by_block.sum() - last) / (by_block.size() - 1)

    (last, jump), (last_on_slides, jump_on_slides) = blocks(AUTHORS), blocks(SLIDES)
    shakes = range_claim(
        "affinity_signatures_deep",
        "Residual networks shake: the ReLU after an addition is more linear than the others",
        "a shaking effect",
        "its lead over the rest of its block, in the median block,",
        bootstrap(median, jump),
        low=STABLE,
    ).noting(_on_the_slides(bootstrap(median, jump_on_slides)))
    linear = range_claim(
        "affinity_signatures_deep_linear",
        "The ReLU after an addition is nearly linear",
        "nearly linear",
        "its median score",
        bootstrap(median, last),
        low=0.8,
    ).noting(_on_the_slides(bootstrap(median, last_on_slides)))
    return [claim.resting_on(measured) for claim in (shakes, linear)]


def vit_gap(measured: pd.DataFrame, convention: str) -> Estimate:
    """The median score of traditional convnets' layers, less that of ViTs' layers."""
    calls = layers(measured, convention)
    calls = calls[calls.family.isin([*TRADITIONAL, "ViT"])]
    return bootstrap(
        lambda score, vit: median(score[~vit]) - median(score[vit]),
        calls.affinity,
        calls.family == "ViT",
    )


def vits_are_less_linear(measured: pd.DataFrame) -> list[Claim]:
    """Under the two published conventions, and under the one that pools both kinds as the
    authors' code pools a convnet."""
    conventions = {"authors": AUTHORS, "slides": SLIDES, "positions": "activate, pool positions"}
    return [
        range_claim(
            slug("affinity_signatures_vit", id),
            f"ViTs are far more non-linear than convnets (convention: {convention})",
            "highly non-linear",
            "the convnets' median score less the ViTs'",
            vit_gap(measured, convention),
            low=0.2,
        ).resting_on(measured)
        for id, convention in conventions.items()
    ]


def one_activation_a_block(measured: pd.DataFrame) -> list[Claim]:
    calls = layers(measured).query("family == 'ViT'")
    claim = exact_claim(
        "affinity_vit_blocks",
        "A ViT has one activation in each MLP block, and no other",
        "only in the MLP blocks",
        f"the share of the {len(calls)} calls that are the first of a block",
        (calls.position == 1).mean(),
        low=1,
    )
    return [claim.resting_on(measured)]


def datasets(measured: pd.DataFrame) -> list[Claim]:
    rows = measured[measured.convention == AUTHORS].dropna(subset="deviation")
    return [
        range_claim(
            slug("affinity_datasets", name),
            f"A signature on {name} deviates from that on ImageNet",
            "deviations, with no figure that we know",
            "the mean size of a layer's deviation",
            bootstrap(np.mean, calls.deviation.abs()),
            low=0.02,
        ).resting_on(calls)
        for name, calls in rows.groupby("dataset", sort=False)
    ]


def _mean_gap(first: pd.DataFrame, second: pd.DataFrame) -> np.ndarray:
    """For each layer, the mean of |a − b| over the columns a of `first` and b of `second`."""
    return np.abs(first.to_numpy()[:, :, None] - second.to_numpy()[:, None]).mean((1, 2))


def _on_the_slides(estimate: Estimate) -> str:
    return f"Under the slides' own pooling it is {estimate}."
