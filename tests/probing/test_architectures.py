"""Common architectures, made narrow, are measured as they are built: untrained, in train mode."""

import math

import pytest
import torch
import transformers
from torchvision.models import VisionTransformer, resnet

from tests.probing.modules import nlc, scores

TEXT = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 30}
WHISPER = {"num_mel_bins": 4, "max_source_positions": 5, "pad_token_id": 0, "decoder_layers": 1}
SIZES = {
    "bert": {"intermediate_size": 12},
    "gpt2": {},
    "t5": {"d_ff": 12, "d_kv": 4, "num_decoder_layers": 1},
    "whisper": WHISPER | {"decoder_attention_heads": 2, "encoder_ffn_dim": 9, "decoder_ffn_dim": 9},
}


def tokens(prefix=""):
    mask = (torch.arange(6) < torch.randint(2, 7, (20, 1))).long()
    return {
        f"{prefix}input_ids": torch.randint(3, 30, (20, 6)) * mask,
        f"{prefix}attention_mask": mask,
    }


@pytest.mark.parametrize("name", SIZES)
def test_an_untrained_transformer_is_nearly_linear(name):
    config = transformers.AutoConfig.for_model(name, **TEXT, **SIZES[name])
    model = transformers.AutoModel.from_config(config).train()
    inputs = {"input_features": torch.randn(20, 4, 10)} if name == "whisper" else tokens()
    inputs |= tokens("decoder_") if config.is_encoder_decoder else {}
    assert 0.8 < nlc(model, inputs, weighted=True) < 2
    assert all(map(math.isfinite, scores(model, inputs)))


@pytest.mark.parametrize("name", ["resnet", "vit"])
def test_an_image_model_gives_one_number_in_both_modes(name):
    if name == "resnet":
        model = resnet.ResNet(resnet.Bottleneck, [1, 1, 1, 1], 5, width_per_group=2)
    else:
        model = VisionTransformer(16, 8, 1, 2, 8, 12, dropout=0.3, num_classes=5)
        torch.nn.init.normal_(model.heads.head.weight)  # which starts at zero
    images = torch.randn(12, 3, 16, 16)
    assert 0.5 < nlc(model.train(), images) == nlc(model.eval(), images)
