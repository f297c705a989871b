"""EEG-Conformer (Song et al. 2023), and the speech variant in Language as Supervision."""

from __future__ import annotations

import math

from torch import nn

from sklas._data.block import Layout
from sklas.nn.convolution import TemporalSpatialConv
from sklas.nn.encoders.base import Encoder, Recipe
from sklas.nn.layers import AveragePlusMaxPool, AveragePool, Dropout, Tokens
from sklas.nn.transformer import SpeechTransformer, conformer_blocks

_LENGTH, _POOL, _STRIDE = 25, 75, 15


class Conformer(Encoder):
    """Pooled convolutional tokens of width 40, followed by a transformer.

    Parameters
    ----------
    layout : Layout
        The input.
    depth : int, default=6
        Number of transformer blocks.
    dropout : float, default=0.5
        Throughout.
    """

    recipe = Recipe(learning_rate=5e-4)

    def __init__(self, layout: Layout, *, depth: int = 6, dropout: float = 0.5) -> None:
        super().__init__()
        self.require_times(layout, _LENGTH + _POOL - 1)
        self.front = self.make_front(layout.n_channels)
        self.backbone = nn.Sequential(
            Tokens(), Dropout(dropout), nn.Linear(40, 40), *conformer_blocks(40, 10, depth, dropout)
        )
        self.feature_shape = ((layout.n_times - self.min_times) // _STRIDE + 1, 40)

    def make_front(self, n_channels: int) -> nn.Module:
        """Return the convolutions and the pool."""
        stem = TemporalSpatialConv(n_channels, 40, _LENGTH)
        return nn.Sequential(stem, nn.ELU(inplace=True), AveragePool(_POOL, _STRIDE))

    def class_layers(self, n_classes: int) -> tuple[nn.Module, int]:
        """Return hidden layers of 256 and 32 units."""
        first = [nn.Linear(math.prod(self.feature_shape), 256), nn.ELU(), Dropout(0.5)]
        return nn.Sequential(nn.Flatten(), *first, nn.Linear(256, 32), nn.ELU(), Dropout(0.3)), 32


class SpeechConformer(Encoder):
    """Convolutional tokens of width 128, followed by Du-IN's transformer.

    Parameters
    ----------
    layout : Layout
        The input.
    depth : int, default=4
        Number of transformer blocks.
    dropout : float, default=0.2
        In the transformer.
    """

    recipe = Recipe(learning_rate=2e-4, weight_decay=0.05, batch_size=32, epochs=(20, 200))

    def __init__(self, layout: Layout, *, depth: int = 4, dropout: float = 0.2) -> None:
        super().__init__()
        self.require_times(layout, _STRIDE)
        self.front = self.make_front(layout.n_channels)
        transformer = SpeechTransformer(128, depth, dropout)
        self.backbone = nn.Sequential(Tokens(), nn.Linear(128, 128), transformer)
        self.feature_shape = ((layout.n_times - 1) // _STRIDE + 1, 128)

    def make_front(self, n_channels: int) -> nn.Module:
        """Return the convolutions and the pool."""
        stem = TemporalSpatialConv(n_channels, 128, _LENGTH, padding=_LENGTH // 2)
        return nn.Sequential(stem, nn.ELU(inplace=True), AveragePool(_POOL, _STRIDE, _POOL // 2))

    def class_layers(self, n_classes: int) -> tuple[nn.Module, int]:
        """Return a linear layer of 128 units."""
        return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(self.feature_shape), 128)), 128

    def language_layers(self) -> tuple[nn.Module, int]:
        """Pool each token's features by 4."""
        return AveragePlusMaxPool(4), math.prod(self.feature_shape) // 4
