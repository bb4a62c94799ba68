"""Language models from the Hugging Face Hub, with their tokenizers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from replication.errors import BadInput
from replication.networks.downloads import fetching
from replication.networks.randomness import own_randomness
from replication.networks.zoo import NamedModel


class TextEntry(NamedTuple):
    title: str
    name: str
    flops_per_token: float


MINI_LM = TextEntry("MiniLM-L6", "hf:sentence-transformers/all-MiniLM-L6-v2", 21e6)
TEXT_MODELS = (
    TextEntry("SmolLM2-135M", "hf:HuggingFaceTB/SmolLM2-135M-Instruct", 212e6),
    TextEntry("DistilGPT2", "hf:distilbert/distilgpt2", 85e6),
    TextEntry("T5-small's encoder", "hf:google-t5/t5-small", 38e6),
    MINI_LM,
)


@dataclass(frozen=True)
class TextModel(NamedModel):
    """A float32 module in eval mode. Unless it classifies, its output is its last hidden state."""

    name: str
    module: nn.Module
    tokenizer: Any
    pretrained: bool

    def tokenize(self, texts: Sequence[str], most_tokens: int) -> Mapping[str, Tensor]:
        """One padded batch, with each text cut to `most_tokens` or to the model's own limit."""
        return self.tokenizer(
            list(texts),
            padding=True,
            truncation=True,
            max_length=min(most_tokens, self.tokenizer.model_max_length),
            return_attention_mask=True,
            return_tensors="pt",
        )


def load_text_model(name: str, pretrained: bool = True, seed: int = 0) -> TextModel:
    """Load `hf:REPO`, or raise `Unavailable`. `seed` draws untrained weights."""
    library, _, repository = name.partition(":")
    if library != "hf" or not repository:
        raise BadInput(f"texts need a tokenizer, so the model must be hf:REPO, not {name!r}")
    import transformers

    with own_randomness(seed), fetching(name):
        config = transformers.AutoConfig.from_pretrained(repository)
        if not hasattr(config.get_text_config(), "vocab_size"):
            raise BadInput(f"{name} is not a model of text")
        tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
        classifies = any(k.endswith("SequenceClassification") for k in config.architectures or [])
        kind = (
            transformers.AutoModelForSequenceClassification
            if classifies
            else transformers.AutoModel
        )
        if pretrained:
            module = kind.from_pretrained(repository, use_safetensors=True, dtype=torch.float32)
        else:
            module = kind.from_config(config, dtype=torch.float32)
    if tokenizer.pad_token is None:  # as for GPT-2. It is masked, so any token will do
        tokenizer.pad_token = tokenizer.eos_token or tokenizer.unk_token
    if getattr(module.config, "pad_token_id", 0) is None:
        module.config.pad_token_id = tokenizer.pad_token_id
    return TextModel(name, module.eval(), tokenizer, pretrained)


def tiny_text_model(seed: int = 0) -> TextModel:
    """An untrained GPT-2 of two narrow blocks that reads bytes, and needs no download."""
    import transformers

    sizes = {"vocab_size": 384, "n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 128}
    with own_randomness(seed):
        module = transformers.GPT2Model(
            transformers.GPT2Config(**sizes, bos_token_id=1, eos_token_id=1)
        )
    return TextModel("tiny GPT-2, a stand-in", module.eval(), transformers.ByT5Tokenizer(), False)
