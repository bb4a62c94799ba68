import pytest
import torch
from matplotlib.figure import Figure
from torch import nn

from replication import nonlinearity_signature, plot_signatures


def test_signatures_of_unequal_depth_share_a_relative_axis_and_keep_their_names():
    x = torch.randn(30, 4)
    short = nonlinearity_signature(nn.Sequential(nn.Tanh(), nn.ReLU()), x)
    long = nonlinearity_signature(nn.Sequential(nn.Tanh(), nn.ELU(), nn.ReLU()), x)
    figure = plot_signatures({"_before": short, "$a^$": long})
    figure.draw_without_rendering()
    drawn = [line.get_xydata().T.tolist() for line in figure.axes[0].lines if len(line.get_xdata())]
    assert drawn == [[[0, 1], list(short.affinity)], [[0, 0.5, 1], list(long.affinity)]]
    assert [text.get_text() for text in figure.legends[0].texts] == ["_before", r"\$a^\$"]
    with pytest.raises(ValueError, match="not a result"):
        plot_signatures({"inputs": x})


def test_a_signature_is_drawn_on_given_axes_or_at_a_given_size():
    table = nonlinearity_signature(nn.Tanh(), torch.randn(30, 4))
    left, right = (figure := Figure()).subplots(1, 2)
    assert plot_signatures(table, ax=right) is figure
    assert right.lines[0].get_ydata().tolist() == table.affinity.tolist()
    assert not left.lines
    assert plot_signatures(table, size=(3, 2)).get_size_inches().tolist() == [3, 2]
