"""The switches can be set and read without a GPU."""

import pytest
import torch
from torch import nn
from torch.backends import cuda, cudnn

from replication import nonlinearity_signature
from replication.numerics import tf32


def precisions():
    return [each.fp32_precision for each in (cudnn.conv, cudnn.rnn, cuda.matmul)]


@pytest.mark.parametrize("outer", [False, True])
@pytest.mark.parametrize("inner", [False, True])
def test_it_sets_convolutions_recurrent_layers_and_products_and_restores_them(outer, inner):
    before = precisions(), cudnn.allow_tf32
    with tf32(outer):
        with tf32(inner):
            assert precisions() == ["tf32" if inner else "ieee"] * 3
        assert precisions() == ["tf32" if outer else "ieee"] * 3
    assert (precisions(), cudnn.allow_tf32) == before


def test_a_model_may_set_cudnns_flags_inside_a_signature():
    seen = []

    class WithoutCudnn(nn.Module):
        def forward(self, x):
            with cudnn.flags(enabled=False):
                x = x.relu()
            seen.extend(precisions())
            return x

    assert len(nonlinearity_signature(WithoutCudnn(), torch.randn(40, 3))) == 1
    assert set(seen) == {"ieee"}
