import pytest
import torch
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
