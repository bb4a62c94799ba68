"""One small untrained model of each family, against plain hooks on its activation modules."""

import pytest
import timm
import torch
import transformers
from torch import nn

from replication import affinity_score, nonlinearity_signature

pytestmark = pytest.mark.filterwarnings("ignore:the inputs fit only")

# Each with its arguments, and the channel axis of its activations' inputs.
TIMM = {
    "resnet10t": ({"channels": (8, 8, 16, 16)}, 1),
    "test_efficientnet": ({}, 1),
    "mobilenetv3_small_050": ({}, 1),
    "regnety_002": ({}, 1),
    "densenet121": ({"growth_rate": 4, "block_config": (2, 2)}, 1),
    "convnext_atto": ({"dims": (8, 8, 16, 16), "depths": (1, 1, 1, 1), "conv_mlp": False}, -1),
    "poolformerv2_s12": ({}, 1),
    "test_vit": ({"img_size": 32, "depth": 2}, -1),
    "swin_tiny_patch4_window7_224": (
        {"img_size": 32, "embed_dim": 8, "depths": (2, 2), "num_heads": (2, 2), "window_size": 4},
        -1,
    ),
    "mixer_s16_224": ({"img_size": 32}, -1),
}
SIZES = {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
TEXT = SIZES | {"vocab_size": 40, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
TRANSFORMERS = {
    "bert": TEXT,
    "roberta": TEXT,
    "gpt2": TEXT,
    "llama": TEXT,
    "gemma": TEXT | {"num_key_value_heads": 2, "head_dim": 8},
    "opt": TEXT | {"ffn_dim": 24, "word_embed_proj_dim": 16},
    "bloom": TEXT,
    "nemotron": TEXT | {"num_key_value_heads": 2},
    "t5": TEXT | {"d_ff": 24, "d_kv": 8, "feed_forward_proj": "gated-gelu"},
    "clip_text_model": TEXT,
    "dinov2": SIZES | {"image_size": 32, "patch_size": 8},
    "convnextv2": {"hidden_sizes": [8, 8, 16, 16], "depths": [1, 1, 1, 1]},
}
KINDS = ("relu", "gelu", "silu", "sigmoid", "swish", "tanh")


def by_hooks(model, call, channel_axis, mask=None):
    """The channels and score of each call of an innermost module that is named as an activation."""
    rows, handles = [], []

    def record(module, args):
        signal = args[0].double()
        if mask is not None and len(signal) == mask.numel():
            signal = signal.view(*mask.shape, -1)
        if mask is not None and signal.ndim == 3:
            signal = (signal * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        elif signal.ndim > 2:
            signal = signal.movedim(channel_axis, -1).flatten(1, -2).mean(1)
        rows.append((module, signal.clone()))

    for module in model.modules():
        is_named = any(kind in type(module).__name__.lower() for kind in KINDS)
        if is_named and not any(isinstance(child, nn.Linear) for child in module.children()):
            handles.append(module.register_forward_pre_hook(record))
    with torch.no_grad():
        call()
        for handle in handles:
            handle.remove()
        inner = {child for module, _ in rows for child in module.children()}
        return [(x.shape[1], affinity_score(x, f(x.clone()))) for f, x in rows if f not in inner]


def check(table, expected):
    assert len(expected) >= 2
    assert table.channels.tolist() == [channels for channels, _ in expected]
    assert table.affinity.tolist() == pytest.approx([score for _, score in expected], abs=1e-4)
    assert set(table.flag) == {""}


@pytest.mark.parametrize("name", TIMM)
def test_timm(name):
    options, channel_axis = TIMM[name]
    model = timm.create_model(name, num_classes=3, **options)
    x = torch.randn(16, 3, 32, 32) + torch.randn(16, 3, 1, 1)
    for module in model.modules():
        module.training = isinstance(module, nn.BatchNorm2d)
    check(nonlinearity_signature(model, x), by_hooks(model, lambda: model(x), channel_axis))


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_transformers(name):
    config = transformers.AutoConfig.for_model(name, **TRANSFORMERS[name])
    model, mask = transformers.AutoModel.from_config(config).eval(), None
    inputs = {"pixel_values": torch.randn(16, 3, 32, 32)}
    if "vocab_size" in TRANSFORMERS[name]:
        mask = (torch.arange(7) < torch.randint(2, 8, (16, 1))).long()
        inputs = {"input_ids": torch.randint(3, 40, (16, 7)) * mask, "attention_mask": mask}
    part = model.encoder if name == "t5" else model
    check(nonlinearity_signature(model, inputs), by_hooks(part, lambda: part(**inputs), -1, mask))
