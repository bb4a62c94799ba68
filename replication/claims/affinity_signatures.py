"""Rules for what the slides say of single signatures.

They use the authors' convention, from which the published figures come. A claim about models has
an interval over models. One about a single architecture has an interval over its seeds.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from replication import studies
from replication.claims.verdicts import (
    IN_HINDSIGHT,
    Claim,
    Kind,
    exact_claim,
    range_claim,
    rule,
    slug,
)
from replication.estimates import Estimate, student
from replication.metrics.pooling import AUTHORS, SLIDES
from replication.networks.catalogue import PUBLISHED_AS, TRADITIONAL
from replication.studies.affinity.comparisons import layers
from replication.studies.affinity.deviations import BASELINE

STABLE = 0.05
BY_MODEL = "Its interval was changed after its run, from one over layers to one over models."
BY_SEED = "Its interval was changed with some seeds' results known, from layers to seeds."


@rule(studies.small_zoo.by_batch_size)
def batch_size(measured: pd.DataFrame) -> list[Claim]:
    def movement(convention: str) -> Estimate:
        rows = measured[measured.convention == convention]
        scores = rows.pivot_table("affinity", ["number", "layer"], "images")
        return mean_score((scores.max(axis=1) - scores.min(axis=1)).groupby("number").mean())

    sizes = f"{measured.images.min()} to {measured.images.max():,} images"
    claim = range_claim(
        "affinity_batch_size",
        "A VGG's signature on CIFAR-10 is stable across batch sizes",
        "stable",
        f"the mean range of a layer's scores in {measured.model.iloc[0]}, from {sizes},",
        movement(AUTHORS),
        high=STABLE,
    ).noting(f"{_on_the_slides(movement(SLIDES))} {BY_SEED}")
    return [_about_vgg16(claim, measured)]


@rule(studies.small_zoo.by_training)
def weights(measured: pd.DataFrame) -> list[Claim]:
    seeds = measured[measured.training == "CIFAR-10"].number.unique().tolist()

    def gap(training: str, kept: list[int], convention: str = AUTHORS) -> float:
        """The mean |a − b| between those weights and the `kept` seeds of CIFAR-10."""
        rows = measured[measured.convention == convention]
        ours = rows[(rows.training == "CIFAR-10") & rows.number.isin(kept)]
        theirs = rows[rows.training == training]
        if theirs.number.nunique() > 1:  # a single network serves for every seed
            theirs = theirs[theirs.number.isin(kept)]
        pairs = ours.merge(theirs, on="layer")
        pairs = pairs[(pairs.number_x != pairs.number_y) | (training != "CIFAR-10")]
        return (pairs.affinity_x - pairs.affinity_y).abs().mean()

    def between_seeds(convention: str) -> Estimate:
        return _jackknife(lambda kept: gap("CIFAR-10", kept, convention), seeds).inside(0, 1)

    def ratio(training: str) -> Estimate:
        with np.errstate(divide="ignore", invalid="ignore"):
            return _exponential(
                _jackknife(lambda kept: np.log(gap(training, kept) / gap("CIFAR-10", kept)), seeds)
            )

    agree = range_claim(
        "affinity_weights_seeds",
        "Seeds of the same training give the same signature",
        "stable",
        "the mean gap between two seeds",
        between_seeds(AUTHORS),
        high=STABLE,
    ).noting(_on_the_slides(between_seeds(SLIDES)))
    differ = [
        range_claim(
            slug("affinity_weights", name),
            "Other weights give another signature: "
            + (name if name == "untrained" else f"trained on {name}"),
            "a difference",
            "their mean gap to those trained on CIFAR-10, over that between seeds,",
            ratio(name),
            low=1.5,
        ).noting("All seeds are compared with one such network." * (count == 1))
        for name, count in measured.groupby("training", sort=False).number.nunique().items()
        if name != "CIFAR-10"
    ]
    return [_about_vgg16(claim.noting(BY_SEED), measured) for claim in (agree, *differ)]


def _jackknife(statistic: Callable[[list[int]], float], seeds: list[int]) -> Estimate:
    """Tukey's interval, from leaving out one seed at a time. Pairs of seeds are not independent,
    so Student's interval over the pairs would be too narrow."""
    value, count = statistic(seeds), len(seeds)
    without = np.array([statistic([each for each in seeds if each != left]) for left in seeds])
    return student(value + (count - 1) * (without.mean() - without))


def _exponential(logarithm: Estimate) -> Estimate:
    with np.errstate(over="ignore"):
        value, low, high = np.exp(logarithm[:3])
    return Estimate(value, low, high, logarithm.n)


def _about_vgg16(claim: Claim, measured: pd.DataFrame) -> Claim:
    claim = claim.resting_on(measured)
    if measured.model.iloc[0] == "VGG16":
        return claim
    return claim.on_a_substitute("The slides use VGG16.")


def mean_score(scores: pd.Series) -> Estimate:
    """With Student's interval, cut to the range of a score."""
    return student(scores).inside(0, 1)


def mean_gap(gaps: pd.Series, less: pd.Series | None = None) -> Estimate:
    """The same for a difference of two scores."""
    return student(gaps, less).inside(-1, 1)


def blocks(calls: pd.DataFrame, by: Sequence[str] = ("model",)) -> pd.DataFrame:
    """For each residual block, the score of its `last` call, which follows the addition, and that
    call's `lead` over the mean of the others."""
    scores = calls[calls.position > 0].sort_values("position").groupby([*by, "block"]).affinity
    last = scores.last()
    return pd.DataFrame({"last": last, "lead": last - (scores.sum() - last) / (scores.size() - 1)})


@rule(studies.signatures.results)
def shaking(measured: pd.DataFrame) -> list[Claim]:
    resnets = measured[measured.family == "ResNet"]
    each_block = blocks(layers(resnets))
    models = each_block.groupby("model").median()
    on_slides = blocks(layers(resnets, SLIDES)).groupby("model").median()
    leading = f"It leads in {(each_block.lead > 0).sum()} of the {len(each_block)} blocks."
    shakes = range_claim(
        "affinity_signatures_deep",
        "Residual networks shake: the ReLU after an addition is more linear than the others",
        "a shaking effect",
        "its lead over the rest of its block, in a ResNet's median block,",
        mean_gap(models.lead),
        low=STABLE,
    ).noting(f"{by_model(models.lead)} {leading} {_on_the_slides(mean_gap(on_slides.lead))}")
    linear = range_claim(
        "affinity_signatures_deep_linear",
        "The ReLU after an addition is nearly linear",
        "nearly linear",
        "its median score in a ResNet",
        mean_score(models["last"]),
        low=0.8,
    ).noting(f"{by_model(models['last'])} {_on_the_slides(mean_score(on_slides['last']))}")
    return [claim.noting(BY_MODEL).resting_on(resnets, measured) for claim in (shakes, linear)]


@rule(studies.residual.results)
def skips_cause_shaking(measured: pd.DataFrame) -> list[Claim]:
    """The same network with and without its skips, from the same weights for each seed."""
    trained = measured[measured.state == "trained"]

    def leads(convention: str) -> pd.DataFrame:
        calls = trained[trained.convention == convention]
        network = ["skips", "number"]
        calls = calls.groupby([*network, "block", "position"]).affinity.mean().reset_index()
        means = blocks(calls, network).lead.groupby(network).mean()
        return means.unstack("skips").reindex(columns=[True, False])

    lead, on_slides = leads(AUTHORS), leads(SLIDES)
    accuracy = trained.groupby("skips").accuracy.mean()
    cause = range_claim(
        "affinity_residual",
        "The skips cause the shaking: a block's second ReLU leads its first by more with them",
        "about 0.3 with them, and about 0 without",
        "the mean over blocks of that lead with the skips, less that without,",
        mean_gap(lead[True] - lead[False]),
        low=STABLE,
    ).noting(
        f"The lead is {lead[True].mean():.3f} with them and {lead[False].mean():.3f} without. "
        f"{_on_the_slides(mean_gap(on_slides[True] - on_slides[False]))} The two reach mean "
        f"accuracies of {accuracy[True]:.3f} and {accuracy[False]:.3f}."
    )
    flat = range_claim(
        "affinity_residual_plain",
        "Without the skips, a block's two ReLUs score about the same",
        "about the same",
        "the mean over blocks of the second's lead",
        mean_gap(lead[False]),
        low=-STABLE,
        high=STABLE,
    )
    what = "The authors train a full ResNet-20; ours halves the image in its first layer."
    return [
        each.noting(BY_SEED).resting_on(trained).on_a_substitute(what) for each in (cause, flat)
    ]


@rule(studies.signatures.results)
def pooling_in_a_resnet(measured: pd.DataFrame) -> list[Claim]:
    """An unpooled layer is too large to score. But if two ways of pooling both kept its score to
    within `STABLE`, they would lie within twice that of each other."""
    resnet = measured[(measured.model.map(PUBLISHED_AS) == "resnet50") & ~measured.repeat]
    scores = resnet.pivot_table("affinity", "layer", "convention")
    scores = scores.reindex(columns=[studies.signatures.POSITIONS, "activate, pool channels"])
    positions, channels = (scores[name] for name in scores)
    claim = exact_claim(
        "affinity_pooling_resnet",
        "In a trained ResNet-50, averaging over a dimension preserves the score",
        "robust to pooling",
        "the median gap between a call's scores with positions and with channels averaged",
        (positions - channels).abs().median(),
        high=2 * STABLE,
    ).noting(
        f"The median score is {positions.median():.2f} with positions averaged, and "
        f"{channels.median():.2f} with channels. Both activate first. This shows that at least "
        f"one changes the score, but not which. {IN_HINDSIGHT}"
    )
    return [claim.resting_on(resnet, measured)]


def _medians(
    measured: pd.DataFrame, convention: str, vits: Sequence[str] = ("ViT",)
) -> tuple[pd.Series, pd.Series]:
    """The median score of each traditional convnet, and of each model of the families `vits`."""
    calls = layers(measured, convention)
    convnets, transformers = (
        calls[calls.family.isin(families)].groupby("model", sort=False).affinity.median()
        for families in (TRADITIONAL, vits)
    )
    return convnets, transformers


def vit_gap(measured: pd.DataFrame, convention: str) -> Estimate:
    """The mean of the traditional convnets' median scores, less that of the ViTs'."""
    return mean_gap(*_medians(measured, convention))


@rule(studies.signatures.results)
def vits_are_less_linear(measured: pd.DataFrame) -> list[Claim]:
    """Under the two published conventions, and under the one that pools both kinds as the
    authors' code pools a convnet."""
    conventions = {"authors": AUTHORS, "slides": SLIDES, "positions": studies.signatures.POSITIONS}
    compared = measured[measured.family.isin([*TRADITIONAL, "ViT"])]
    strangers = ", ".join(name for name in compared.model.unique() if name not in PUBLISHED_AS)
    with_swin = range_claim(
        "affinity_signatures_vit_with_swin",
        f"ViTs and Swins are far more non-linear than convnets (convention: {AUTHORS})",
        "highly non-linear",
        "a convnet's median score less a transformer's",
        mean_gap(*_medians(measured, AUTHORS, ["ViT", "Swin"])),
        low=0.2,
    ).noting(f"It has every model of our figure of transformers. {IN_HINDSIGHT} {BY_MODEL}")
    transformers = measured[measured.family.isin([*TRADITIONAL, "ViT", "Swin"])]
    return [with_swin.resting_on(transformers, measured)] + [
        range_claim(
            slug("affinity_signatures_vit", id),
            f"ViTs are far more non-linear than convnets (convention: {convention})",
            "highly non-linear",
            "a convnet's median score less a ViT's",
            vit_gap(measured, convention),
            low=0.2,
        )
        .noting(by_model(pd.concat(_medians(measured, convention))))
        .noting(strangers and f"Not among the slides' models: {strangers}.")
        .noting(BY_MODEL)
        .resting_on(compared, measured)
        for id, convention in conventions.items()
    ]


@rule(studies.signatures.results)
def one_activation_a_block(measured: pd.DataFrame) -> list[Claim]:
    vits = measured[measured.family == "ViT"]
    calls = layers(vits)
    claim = exact_claim(
        "affinity_vit_blocks",
        "A ViT has one activation in each MLP block, and no other",
        "only in the MLP blocks",
        f"the share of the {len(calls)} calls that are the first of a block",
        (calls.position == 1).mean(),
        low=1,
    )
    return [claim.of_kind(Kind.IDENTITY).resting_on(vits, measured)]


@rule(studies.deviations.results)
def datasets(measured: pd.DataFrame) -> list[Claim]:
    rows = measured[measured.convention == AUTHORS]
    sizes = rows.assign(size=rows.deviation.abs()).groupby(["model", "dataset"], sort=False)["size"]
    sizes = sizes.mean().unstack(sort=False)
    baseline = sizes.reindex(columns=[BASELINE])[BASELINE]

    def factor(name: str) -> Estimate:
        with np.errstate(divide="ignore", invalid="ignore"):
            return _exponential(student(np.log(sizes[name] / baseline)))

    return [
        range_claim(
            slug("affinity_datasets", name),
            f"A signature on {name} deviates from that on ImageNet",
            "deviations, with no figure that we know",
            "the factor by which a model's mean deviation exceeds that of other photographs",
            factor(name),
            low=2,
        )
        .noting(
            f"The mean deviation is {sizes[name].mean():.3f}, against {baseline.mean():.3f}. The "
            "rule was changed after its run: at first it had no baseline."
        )
        .resting_on(rows)
        for name in sizes.columns.drop(BASELINE, errors="ignore")
    ]


def by_model(values: pd.Series) -> str:
    listed = ", ".join(f"{value:.2f} for {name}" for name, value in values.items())
    return f"By model: {listed}." if 0 < len(values) < 7 else ""


def _on_the_slides(estimate: Estimate) -> str:
    return f"Under the slides' own pooling it is {estimate}."
