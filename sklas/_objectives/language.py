"""Language as Supervision: a contrastive loss between trials and sentences."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from sklas._text.lora import LoraTextModel
from sklas._training.batches import Batch
from sklas._training.objectives import Classification
from sklas.nn.losses import contrastive_loss, lower_bound
from sklas.nn.network import Network
from sklas.nn.readouts import CosineReadout, Descriptions


class LanguageSupervision(Classification):
    """A contrastive loss between trials and sentences, drawn for each trial from its class's.

    Parameters
    ----------
    network : Network
    descriptions : Descriptions
        The training classes.
    loss : str
        One of ``CONTRASTIVE_LOSSES``, or ``"cross_entropy"`` over all the classes.
    text_model : LoraTextModel, optional
        If given, it embeds the sentences anew at each step, and is trained too.
    """

    _counts: Tensor
    _firsts: Tensor

    def __init__(
        self,
        network: Network,
        descriptions: Descriptions,
        loss: str,
        text_model: LoraTextModel | None = None,
    ) -> None:
        super().__init__(network, descriptions)
        self.loss, self.text_model = loss, text_model
        counts = descriptions.owner.bincount()
        self.register_buffer("_counts", counts, persistent=False)
        self.register_buffer("_firsts", counts.cumsum(0) - counts, persistent=False)
        is_siglip = loss.endswith("siglip")
        self.bias = nn.Parameter(torch.tensor(-10.0 if is_siglip else 0.0), requires_grad=is_siglip)

    def start_scale(self) -> None:
        """Start SigLIP's scale from 10, to match its bias."""
        if self.bias.requires_grad and isinstance(self.network.readout, CosineReadout):
            nn.init.constant_(self.network.readout.log_scale, math.log(10))

    def rate_factor(self, parameter_name: str) -> float:
        """Train the text model ten times more slowly."""
        return 0.1 if parameter_name.startswith("text_model.") else 1.0

    def candidates(self) -> Descriptions:
        """Return the training classes, embedded by the text model as it now stands."""
        frozen: Descriptions = self._candidates
        if self.text_model is None:
            return frozen
        vectors = self.text_model(frozen.texts).to(frozen.vectors)
        for part in self.network.readout.modules():
            if isinstance(part, CosineReadout) and part.center:
                # The readout removes the mean that it last saw; the current one must go instead.
                vectors = vectors - vectors.mean(0) + part.text_mean
        return frozen._replace(vectors=vectors)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Return the loss and its lower bound."""
        if self.loss == "cross_entropy":
            return super().forward(batch)
        y = batch["y"]
        scores = self.scores(batch, self.network.encode_candidates(self.candidates().separately()))
        drawn = self._firsts[y] + (torch.rand(len(y), device=y.device) * self._counts[y]).long()
        pairs = scores.index_select(1, drawn) + self.bias
        return {"loss": contrastive_loss(self.loss, pairs, y), "bound": lower_bound(self.loss, y)}
