"""Objectives: modules that turn a batch into a loss."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sklas._signal.calibration import fit_temperature
from sklas._training.batches import Batch
from sklas.nn.network import Network


class Objective(nn.Module):
    """Called on a batch, it returns named scalars: ``loss`` is minimised, the rest recorded.

    Attributes
    ----------
    epoch : int
        The number of epochs completed, which the loop keeps up to date.
    max_grad_norm : float or None
        Where to clip the gradient.
    """

    epoch = 0
    max_grad_norm: float | None = None

    def train(self, mode: bool = True) -> Self:
        """Set the mode. A batch norm whose parameters are frozen keeps its statistics too."""
        super().train(mode)
        for norm in batch_norms(self):
            if norm.affine and not norm.weight.requires_grad:
                norm.eval()
        return self

    def rate_factor(self, parameter_name: str) -> float:
        """Return the multiple of the learning rate that a parameter gets."""
        return 1.0

    def held_out_loss(self, batches: Iterable[Batch]) -> float:
        """Return the figure that early stopping watches."""
        return torch.stack([self(batch)["loss"] for batch in batches]).mean().item()


class Classification(Objective):
    """Cross-entropy of a network's scores against fixed candidates."""

    def __init__(self, network: Network, candidates: Any) -> None:
        super().__init__()
        self.network, self._candidates = network, candidates

    def candidates(self) -> Any:
        """Return the training classes, as ``encode_candidates`` takes them."""
        return self._candidates

    def encode(self, batch: Batch) -> Any:
        """Encode a batch's signal, or go on from its precomputed maps."""
        if "maps" not in batch:
            return self.network.encode_trials(batch["x"], **context_of(batch))
        features = self.network.encoder.run_backbone(batch["maps"], **context_of(batch))
        return self.network.readout.encode_features(features)

    def scores(self, batch: Batch, candidates: Any) -> Tensor:
        """Return logits of shape (batch, n_candidates) against encoded `candidates`."""
        return self.network.score(self.encode(batch), candidates)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Return the loss."""
        scores = self.scores(batch, self.network.encode_candidates(self.candidates()))
        return {"loss": F.cross_entropy(scores, batch["y"])}

    def held_out_loss(self, batches: Iterable[Batch]) -> float:
        """Return the cross-entropy at its best temperature, which overconfidence cannot raise."""
        candidates = self.network.encode_candidates(self.candidates())
        found = [(self.scores(b, candidates), b["y"], b.get("task", 0 * b["y"])) for b in batches]
        scores, y, task = (torch.cat(each).cpu().numpy() for each in zip(*found, strict=True))
        # One dataset's confident errors must not hide another's progress.
        parts = [task == each for each in set(task)]
        return sum(float(at.mean()) * fit_temperature(scores[at], y[at])[1] for at in parts)


def batch_norms(module: nn.Module) -> list[nn.BatchNorm1d | nn.BatchNorm2d]:
    """Return the batch norms inside `module`."""
    return [each for each in module.modules() if isinstance(each, nn.BatchNorm1d | nn.BatchNorm2d)]


def context_of(batch: Batch) -> dict[str, Tensor]:
    """Return what a network may know of a batch besides its signal. The label is not among it."""
    return {name: value for name, value in batch.items() if name not in ("x", "maps", "y")}
