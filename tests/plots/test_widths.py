"""The NLC paper's exhibits at the widths of a page and of a column, drawn from the gallery."""

from itertools import combinations

import pandas as pd
import pytest
from matplotlib.text import Text

from replication.config import paths
from replication.errors import BadInput
from replication.plots import nlc_failures, nlc_training, nlc_untrained, tables


def rows(name, **options):
    return pd.read_csv(paths.GALLERY / f"{name}.csv", **options)


def figure_3(size):
    parts = [each for _, each in rows("nlc_fig3").groupby("variant", sort=False)]
    return nlc_training.robustness(*parts, size=size)


def table_2(size):
    table = rows("nlc_table2", index_col=0)
    return tables.table_with_curves(table, table[:2].reset_index(drop=True), size=size)


def drawn_from(name, plot):
    return lambda size: plot(rows(name), size=size)


PLOTS = {
    "figure 1": drawn_from("nlc_fig1", nlc_untrained.nlc_against_region),
    "figure 2": drawn_from("nlc_fig2", nlc_training.nlc_against_error),
    "figure 3": figure_3,
    "figure 4": drawn_from("nlc_fig4", nlc_untrained.layerwise),
    "figure 5": drawn_from("nlc_fig5", nlc_training.depth_against_error),
    "table 2": table_2,
    "confounders": drawn_from("nlc_confounders", nlc_untrained.confounders),
    "overfitting": drawn_from("nlc_overfitting", nlc_failures.fitting),
    "dilution": drawn_from("nlc_dilution", nlc_training.dilution),
}


@pytest.mark.parametrize("width", [6.75, 3.25])
@pytest.mark.parametrize("name", PLOTS)
def test_titles_and_legends_fit_and_no_print_is_under_six_points(name, width):
    figure = PLOTS[name](width)
    figure.draw_without_rendering()
    assert figure.get_figwidth() == width
    assert min(text.get_size() for text in figure.findobj(Text) if text.get_text()) >= 6

    titles = [
        text
        for axes in figure.axes
        for text in axes.findobj(Text)
        if text.get_text() in {*map(axes.get_title, ("left", "center", "right"))} - {""}
    ]
    boxes = [each.get_window_extent() for each in (*titles, *figure.legends)]
    assert all(box.x0 >= -1 and box.x1 <= figure.bbox.x1 + 1 for box in boxes)
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_a_size_is_a_width_or_a_width_and_a_height():
    assert PLOTS["dilution"]((3, 2)).get_size_inches().tolist() == [3, 2]
    for size in ("wide", 0, (1, 2, 3)):
        with pytest.raises(BadInput, match="size must be a width"):
            PLOTS["dilution"](size)
