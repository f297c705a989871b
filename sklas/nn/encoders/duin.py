"""Du-IN (Zheng et al. 2024), trained from scratch."""

from __future__ import annotations

import math

from torch import Tensor, nn

from sklas._data.block import Layout
from sklas.nn.convolution import as_maps
from sklas.nn.encoders.base import Encoder, Recipe
from sklas.nn.layers import AveragePlusMaxPool
from sklas.nn.transformer import SpeechTransformer

_PATCH, _WIDTH = 100, 160


class DuIN(Encoder):
    """A token for each patch of 100 samples (0.1 s at 1000 Hz), followed by a transformer.

    Parameters
    ----------
    layout : Layout
        The input. Samples after the last whole patch are not read.
    depth : int, default=8
        Number of transformer blocks.
    dropout : float, default=0.2
        In the transformer.
    """

    recipe = Recipe(learning_rate=3e-4, weight_decay=0.05, batch_size=32, epochs=(20, 200))

    def __init__(self, layout: Layout, *, depth: int = 8, dropout: float = 0.2) -> None:
        super().__init__()
        self.require_times(layout, _PATCH)
        self.front = self.make_front(layout.n_channels)
        self.backbone = SpeechTransformer(_WIDTH, depth, dropout)
        self.feature_shape = (layout.n_times // _PATCH, _WIDTH)

    def make_front(self, n_channels: int) -> nn.Module:
        """Return the patch tokenizer."""
        return _PatchTokenizer(n_channels)

    def class_layers(self, n_classes: int) -> tuple[nn.Module, int]:
        """Return a hidden layer of 128 units."""
        hidden = nn.Linear(math.prod(self.feature_shape), 128)
        return nn.Sequential(nn.Flatten(), hidden, nn.ReLU()), 128

    def language_layers(self) -> tuple[nn.Module, int]:
        """Pool each token's features by 4."""
        return AveragePlusMaxPool(4), math.prod(self.feature_shape) // 4


class _PatchTokenizer(nn.Module):
    def __init__(self, n_channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(n_channels, 128, (1, 19), (1, 10), (0, 9)),
            nn.BatchNorm2d(128),
            nn.Conv2d(128, 128, (1, 3), padding=(0, 1)),
            nn.BatchNorm2d(128),
            nn.Conv2d(128, 16, (1, 3), padding=(0, 1)),
            nn.BatchNorm2d(16),
        )

    def forward(self, x: Tensor) -> Tensor:
        patches = x.unfold(2, _PATCH, _PATCH).transpose(1, 2).flatten(0, 1)
        return self.layers(as_maps(patches)).permute(0, 2, 3, 1).reshape(len(x), -1, _WIDTH)
