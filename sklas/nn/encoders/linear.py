"""No encoder at all, for features that an earlier step has made."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from sklas._data.block import Layout
from sklas.nn.encoders.base import Encoder, Recipe


class Linear(Encoder):
    """Standardise each feature with its training mean and SD, and pass it on.

    Parameters
    ----------
    layout : Layout
        The input. Channels and times are flattened.
    """

    recipe = Recipe(learning_rate=3e-3, steps=400, epochs=(10, 60))

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.feature_shape = (layout.n_channels * layout.n_times,)
        self.front = nn.Flatten()
        self.backbone = self.scaler = _Scaler(*self.feature_shape)

    def prepare(self, batches: Iterable[dict[str, Tensor]]) -> None:
        """Measure the mean and SD of each feature."""
        features = torch.cat([self.front(batch["x"]) for batch in batches]).double()
        spread, mean = torch.std_mean(features, 0, correction=0)
        self.scaler.mean.copy_(mean)
        self.scaler.spread.copy_(spread.where(spread > 1e-7 * mean.abs(), 1))

    def language_layers(self) -> tuple[nn.Module, int]:
        """Append a constant: a cosine alone cannot tell the mean from points around it."""
        return nn.ConstantPad1d((0, 1), 1.0), self.feature_shape[0] + 1


class _Scaler(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, n_features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(n_features))
        self.register_buffer("spread", torch.ones(n_features))

    def forward(self, x: Tensor) -> Tensor:
        # The clamp keeps the norm of an absurd outlier within float32.
        return ((x - self.mean) / self.spread).clamp(-1e12, 1e12)
