"""Reading the figures that a page quotes, and the values that they may be roundings of."""

import re

from replication.studies import filtered_search, language, modern, predictors

NOT_FIGURES = r"`[^`]*`|\]\([^)]*\)|\b(?i:figure|table|rule|lesson) \d+|ViT-B/16|1/NLC"
FIGURE = r"(?<![\w.-])-?\d+(?:,\d{3})*(?:\.\d+)?%?"


def names_in(line):
    return re.findall(r"`((?:nlc|affinity|bridge)_\w+)`", line)


def figures_in(text):
    return re.findall(FIGURE, re.sub(NOT_FIGURES, "", text).replace("−", "-"))


def numbers_in(text):
    return [_value(figure) for figure in figures_in(text)]


def unsupported(line, values):
    """The figures that none of `values` rounds to."""

    def is_supported(figure):
        decimals = len(figure.removesuffix("%").partition(".")[2]) + 2 * figure.endswith("%")
        slack = 0.501 * 10**-decimals if decimals else 0
        return any(abs(value - _value(figure)) <= slack for value in values)

    return [figure for figure in figures_in(line) if not is_supported(figure)]


def _value(figure):
    return float(figure.removesuffix("%").replace(",", "")) / (100 if "%" in figure else 1)


def beyond_the_scorecard(run):
    """What the findings may quote of an exhibit, though no row of the scorecard has it."""
    ranking = predictors.ranking(predictors.results(run, full_size=True))
    large = ranking[ranking.data.str.contains("full size") & (ranking.among == predictors.ALL)]
    large = large[large.predictor.isin([*predictors.FIXED, "grad-norm"])]

    networks = predictors.results(run)
    thirds = filtered_search.rival_savings(networks).groupby("predictor").value.agg(["min", "max"])
    carried = filtered_search.savings(networks).query("value < 1")

    models = modern.results(run).groupby(["state", "model"])
    nlcs, scores = models.weighted_nlc.first(), models.affinity.median()

    calls = language.results(run).query("state == 'trained'")
    text, vits = (language.summary(calls[calls.kind == kind]) for kind in ("sentences", "images"))
    return {
        "affinity_conventions": [],
        "bridge_activations": [],
        "bridge_predictors": [*large.value, *large.held_out],
        "bridge_search": [*thirds.loc["NLC"], *thirds.loc["SNIP"], *carried.threshold],
        "bridge_modern": [
            len(nlcs["trained"]),
            *nlcs.agg(["min", "max"]),
            *nlcs["trained"][["ViT-B/16", "ResNet-18"]],
            scores["untrained", "ViT-B/16"],
        ],
        "bridge_language": [
            len(text),
            len(vits),
            *text[["affinity", "weighted_nlc"]].agg(["min", "max"]).to_numpy().flat,
            *vits[["affinity", "independent_output"]].to_numpy().flat,
        ],
    }
