"""The scorecard's first page: each claim of the two documents once."""

import re
from dataclasses import replace
from typing import NamedTuple

from replication.claims.verdicts import IN_HINDSIGHT, Claim, Verdict, within
from replication.estimates import Estimate

SUBSTITUTE = " on a substitute"
MOST_CELLS = 0.9  # of a table, since a few of its noisy medians will miss by chance


class Topic(NamedTuple):
    """`id` is the `topic` of its rows, one for each data set. The README has it if `main`."""

    claim: str
    statistic: str
    exhibit: str
    id: str
    main: bool = False


RANK, SHARE, AGREE = "rank correlation", "share of networks", "share that agree"
# fmt: off
TOPICS = [
    Topic("The NLC before training predicts test error", RANK, "nlc_fig2", "nlc_fig2", True),
    Topic("Networks that fail with a high NLC overfit: without batchnorm (waveform-noise)", SHARE,
          "nlc_overfitting", "nlc_fit_plain", True),
    Topic("Networks that fail with a high NLC overfit: with batchnorm (waveform-noise)", SHARE,
          "nlc_overfitting", "nlc_fit_batchnorm", True),
    Topic("Rule 1: the best NLC is about 1 to 2", "NLC of the best tenth", "nlc_fig2",
          "nlc_rule1", True),
    Topic("The least error rises with the NLC", "rise in the lower quartile", "nlc_fig2",
          "nlc_fig2_bound"),
    Topic("Most architectures exceed the best NLC", "share above 2", "nlc_fig2", "nlc_most_exceed"),
    Topic("Rule 2: above a DBC of 300 nothing trains (CIFAR-10)", "share at chance", "nlc_fig3",
          "nlc_rule2_float32"),
    Topic("Rule 2, roughly: above 1,000 nothing trains under SGD (all three data sets)",
          "share at chance", "nlc_fig3", "nlc_rule2_sgd"),
    Topic("Rule 2, roughly: above 1,000 nothing trains under Adam (waveform-noise)",
          "share at chance", "nlc_fig3", "nlc_rule2_adam"),
    Topic("Rule 3: skips lower the NLC", RANK, "nlc_fig2", "nlc_rule3_nlc"),
    Topic("Rule 3: skips lower the error at equal NLC", f"partial {RANK}", "nlc_fig2",
          "nlc_rule3_error"),
    Topic("A high NLC shrinks the informative region", RANK, "nlc_fig1", "nlc_fig1", True),
    Topic("Training changes the NLC little: over all networks (CIFAR-10)",
          "correlation of logarithms", "nlc_fig3", "nlc_fig3a_plot", True),
    Topic("Training changes the NLC little: in networks that learn (CIFAR-10)",
          "share within a factor of 3", "nlc_fig3", "nlc_fig3a", True),
    Topic("Adam leaves the relation as it is (waveform-noise)", f"change in {RANK}", "nlc_fig3",
          "nlc_fig3c"),
    Topic("Diluting the nonlinearity helps (CIFAR-10)", "share improved", "nlc_dilution",
          "nlc_dilution", True),
    Topic("Test error shows no pattern against depth", RANK, "nlc_fig5", "nlc_fig5"),
    Topic("Depth says little once the NLC is known", f"partial {RANK}", "nlc_fig5",
          "nlc_fig5_hypothesis"),
    Topic("The NLC barely depends on the data set", "largest over smallest NLC", "nlc_transfer",
          "nlc_data_independence"),
    Topic("Scale, bias and width do not confound it", "share that hold", "nlc_confounders",
          "nlc_confounders"),
    Topic("The NLC grows steadily from layer to layer (CIFAR-10)", "largest jump", "nlc_fig4",
          "nlc_fig4"),
    Topic("Plain ReLU: a stable gradient hides a growing NLC", "growth of the gradient",
          "nlc_confounders", "nlc_plain_relu"),
    Topic("Very deep plain ReLU networks are untrainable (waveform-noise)", "share at chance",
          "nlc_deep_relu", "nlc_plain_relu_untrainable"),
    Topic("The NLC compounds over 48 layers", "nonlinearities, of 8", "nlc_table2",
          "nlc_compounding"),
    Topic("The linear error is about NLC_τ − 1", "largest gap", "nlc_table2", "nlc_linear_error"),
    Topic("The numbers of Table 1 (CIFAR-10)", AGREE, "nlc_table1", "nlc_table1"),
    Topic("The numbers of Table 2 and the appendices (CIFAR-10)", AGREE, "nlc_table2",
          "nlc_table2"),
    Topic("The theorems on Gaussian transport hold", "share that hold", "affinity_theorems",
          "affinity_theorems"),
    Topic("The score falls as the power of x rises", "largest step", "affinity_polynomials",
          "affinity_polynomials"),
    Topic("ReLU scores lower across its kink", "drop in score", "affinity_relu_domains",
          "affinity_relu_domains"),
    Topic("ReLU and GELU come near 0, ReLU on a narrower range", "share that hold",
          "affinity_activation_maps", "affinity_activation_maps"),
    Topic("On Gaussian inputs, pooling leaves the score alone", "widest gap", "affinity_pooling",
          "affinity_pooling_activate_first"),
    Topic("In a trained ResNet, pooling leaves the score alone", "median gap",
          "affinity_conventions", "affinity_pooling_resnet"),
    Topic("With shrinkage, the dimension leaves it alone", "widest range", "affinity_shrinkage",
          "affinity_shrinkage"),
    Topic("A signature is stable across batch sizes", "mean range", "affinity_batch_size",
          "affinity_batch_size"),
    Topic("Seeds agree, and other weights do not", "share that hold", "affinity_weights",
          "affinity_weights"),
    Topic("Other images give another signature", "share that hold", "affinity_datasets",
          "affinity_datasets"),
    Topic("Early convnets vary little", "standard deviation", "affinity_signatures_early",
          "affinity_signatures_early"),
    Topic("Residual networks shake", "lead after the addition", "affinity_signatures_deep",
          "affinity_signatures_deep"),
    Topic("Skips cause the shaking", "added lead", "affinity_residual", "affinity_residual", True),
    Topic("Vision transformers score far below convnets", "gap in score", "affinity_conventions",
          "affinity_signatures_vit_with_swin", True),
    Topic("Signatures rose until the ViTs", "share that hold", "affinity_history",
          "affinity_history"),
    Topic("Among ViTs, the minimum falls", "correlation with size", "affinity_history",
          "affinity_history_vit"),
    Topic("A convnet's signature follows its accuracy", "correlation", "affinity_accuracy",
          "affinity_accuracy_traditional"),
    Topic("A ViT's signature follows its accuracy", "correlation", "affinity_accuracy",
          "affinity_accuracy_vit"),
    Topic("No other criterion follows the score", "largest correlation", "affinity_criteria",
          "affinity_criteria", True),
    Topic("Signatures group by family", "share next to a relative", "affinity_clustering",
          "affinity_clustering"),
    Topic("The printed scores of single functions", AGREE, "affinity_shrinkage", "affinity_scores"),
]

# Rows that sum up others: their text, the ids of their parts, and the share that must agree.
SUMMARIES = {
    "nlc_confounders": ("No confounder moves the NLC", "nlc_confounder_", 1),
    "nlc_table1": ("The cells of Table 1", "nlc_table1_", MOST_CELLS),
    "nlc_table2": ("The cells of Table 2 and the appendices", "nlc_(table2|sampler|pca)_",
                   MOST_CELLS),
    "affinity_theorems": ("The slides' theorems",
                          "affinity_(characterisation|gelbrich|upper_bound|equality)$", 1),
    "affinity_activation_maps": ("The activations' maps", "affinity_activation_maps_", 1),
    "affinity_weights": ("Signatures under other weights", "affinity_weights_", 1),
    "affinity_datasets": ("Signatures on other images", "affinity_datasets_", 1),
    "affinity_history": ("Before ViTs, the median, the maximum and the range all rose",
                         "affinity_history_(median|maximum|range)$", 1),
    "affinity_scores": ("The printed scores", "affinity_(polynomials|shrinkage)_", MOST_CELLS),
}
# fmt: on


def summaries(claims: list[Claim]) -> list[Claim]:
    return [
        _summed_up(id, text, [each for each in claims if re.match(parts, each.id)], least)
        for id, (text, parts, least) in SUMMARIES.items()
        if any(re.match(parts, each.id) for each in claims)
    ]


def _summed_up(id: str, text: str, parts: list[Claim], least: float) -> Claim:
    """An inconclusive part might go either way."""
    verdicts, count = [each.verdict.removesuffix(SUBSTITUTE) for each in parts], len(parts)
    agree, unclear = verdicts.count(Verdict.REPLICATED), verdicts.count(Verdict.INCONCLUSIVE)
    share = Estimate(agree / count, agree / count, (agree + unclear) / count, count)
    measured = f"{share.value:.2f} ({agree} of {count}" + f", and {unclear} unclear" * bool(unclear)
    bounds = "all" if least == 1 else f"at least {least:g}"
    note = f"Rule: the share of its rows that are replicated is at least {least:g}. {IN_HINDSIGHT}"
    claim = Claim(id, text, "", f"{measured})", within(share, low=least), note, bounds=bounds)
    if missing := verdicts.count(Verdict.NOT_RUN):
        return claim.not_run(f"{missing} of its {count} rows are not run.")
    claim = replace(claim, scale=parts[0].scale)
    if any(each.verdict.endswith(SUBSTITUTE) for each in parts):
        return claim.on_a_substitute("")
    return claim
