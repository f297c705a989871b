"""Low-rank adaptation of a text model, through peft."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from sklas._text.models import load_text_model

# The query and value maps, as BERT, RoBERTa, MPNet, DistilBERT, DeBERTa and Gemma name them.
_QUERY_AND_VALUE = r".*\.(query|value|q|v)(_proj|_lin)?"


class LoraTextModel(nn.Module):
    """A frozen text model with trainable rank-8 updates to its query and value maps.

    Parameters
    ----------
    name : str
        The model's name or folder.
    adapter : dict of Tensor, optional
        Trained updates, from :meth:`adapter`.
    """

    def __init__(self, name: str, adapter: dict[str, Tensor] | None = None) -> None:
        from peft import LoraConfig, inject_adapter_in_model

        super().__init__()
        self.model: Any = load_text_model(name).requires_grad_(False)
        config = LoraConfig(r=8, lora_alpha=16, lora_dropout=0.1, target_modules=_QUERY_AND_VALUE)
        inject_adapter_in_model(config, self.model.transformers_model)
        if adapter is not None:
            if adapter.keys() != self.adapter().keys():
                raise ValueError(f"The LoRA weights do not fit {name!r}. Use the original model.")
            self.model.load_state_dict(adapter, strict=False)
        self.eval()

    def train(self, mode: bool = True) -> LoraTextModel:
        """Switch LoRA's dropout only: the frozen model's own would drown small differences."""
        super().train(False)
        for name, module in self.named_modules():
            if name.endswith("lora_dropout"):
                module.train(mode)
        return self

    def forward(self, texts: list[str]) -> Tensor:
        """Return embeddings of shape (n_texts, width), with gradients."""
        tokens = {
            key: value.to(self.model.device) if torch.is_tensor(value) else value
            for key, value in self.model.preprocess(texts).items()
        }
        return self.model(tokens)["sentence_embedding"].float()

    def adapter(self) -> dict[str, Tensor]:
        """Return the low-rank weights alone."""
        return {k: v.cpu() for k, v in self.model.state_dict().items() if "lora_" in k}
