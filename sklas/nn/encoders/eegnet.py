"""EEGNet (Lawhern et al. 2018), and the three variants in Language as Supervision."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from torch import Tensor, nn
from torch.nn import functional as F

from sklas._data.block import Layout
from sklas.nn.convolution import as_maps, depthwise, fold_norm
from sklas.nn.encoders.base import Encoder, Recipe
from sklas.nn.layers import AveragePool, Dropout

_LAST_POOL, _MANY_FEATURES = 8, 256


@dataclass(frozen=True)
class _Sizes:
    n_temporal: int = 8
    depth: int = 2
    n_maps: int = 16
    temporal_length: int = 64
    pool: int = 4
    separable_length: int = 16
    dropout: float = 0.5
    norm_momentum: float = 0.1
    norm_eps: float = 1e-5

    def norm(self, n_maps: int) -> nn.BatchNorm2d:
        return nn.BatchNorm2d(n_maps, self.norm_eps, self.norm_momentum)


class EEGNet(Encoder):
    """EEGNet, with electrodes mixed before they are filtered in time.

    Both steps are linear, so their order does not matter, and this one filters 16 signals instead
    of 8 for each electrode. The batch normalisation between them keeps its scale and shift but not
    its statistics, which the next normalisation cancels.

    Parameters
    ----------
    layout : Layout
        The input.
    **sizes
        ``n_temporal=8`` filters of ``temporal_length=64`` samples, each with ``depth=2`` spatial
        filters; ``pool=4``; ``separable_length=16``; ``n_maps=16``; ``dropout=0.5``. Where fewer
        than 256 features reach the readout, their dropout is lower in proportion.
    """

    recipe = Recipe(learning_rate=6e-3, weight_decay=0.05, steps=1000, epochs=(10, 150))
    default_sizes: ClassVar[_Sizes] = _Sizes()

    def __init__(self, layout: Layout, **sizes: Any) -> None:
        super().__init__()
        self.sizes = size = replace(self.default_sizes, **sizes)
        self.require_times(layout, size.pool * _LAST_POOL)
        self.front = self.make_front(layout.n_channels)
        self.backbone = nn.Sequential(Dropout(size.dropout), _SeparableConv(size))
        self.feature_shape = (size.n_maps, 1, layout.n_times // size.pool)

    def make_front(self, n_channels: int) -> nn.Module:
        """Return everything up to the first pool."""
        return nn.Sequential(
            _SpatialTemporalConv(n_channels, self.sizes), AveragePool(self.sizes.pool)
        )

    def class_layers(self, n_classes: int) -> tuple[nn.Module, int]:
        """Return the last pool and dropout."""
        return self._pooled(self.sizes.dropout)

    def language_layers(self) -> tuple[nn.Module, int]:
        """Return the last pool and dropout."""
        return self._pooled(self.sizes.dropout)

    def _pooled(self, dropout: float) -> tuple[nn.Module, int]:
        n_features = self.sizes.n_maps * (self.feature_shape[2] // _LAST_POOL)
        # A short window leaves few features, and half of those cannot tell many classes apart.
        dropout *= min(1, n_features / _MANY_FEATURES)
        return nn.Sequential(AveragePool(_LAST_POOL), nn.Flatten(), Dropout(dropout)), n_features


class MotorEEGNet(EEGNet):
    """The paper's EEGNet for motor imagery at 250 Hz. Language reads it before the last pool."""

    default_sizes = _Sizes(temporal_length=80, pool=10)

    def language_layers(self) -> tuple[nn.Module, int]:
        """Return a plain flattening."""
        return Encoder.language_layers(self)


class SSVEPEEGNet(EEGNet):
    """The paper's EEGNet for SSVEP at 250 Hz, with 96 temporal filters of 0.6 s."""

    default_sizes = _Sizes(96, 1, 96, 150, 4, 9, norm_momentum=0.01, norm_eps=1e-3)


class SpeechEEGNet(EEGNet):
    """The paper's EEGNet for speech at 250 Hz."""

    recipe = Recipe(learning_rate=3e-3, weight_decay=0.05, width=128)
    default_sizes = MotorEEGNet.default_sizes

    def language_layers(self) -> tuple[nn.Module, int]:
        """Return the last pool and a light dropout."""
        return self._pooled(0.1)


class _SpatialTemporalConv(nn.Module):
    def __init__(self, n_channels: int, size: _Sizes) -> None:
        super().__init__()
        n_mixed = size.n_temporal * size.depth
        self.temporal = nn.Conv1d(1, size.n_temporal, size.temporal_length, bias=False)
        self.gain = nn.Parameter(self.temporal.weight.new_ones(size.n_temporal, 1))
        self.shift = nn.Parameter(self.temporal.weight.new_zeros(size.n_temporal))
        self.spatial = nn.Linear(n_channels, n_mixed, bias=False)
        self.norm = size.norm(n_mixed)
        self.depth = size.depth

    def forward(self, x: Tensor) -> Tensor:
        spatial = self.spatial.weight.renorm(2, 0, 1)
        kernels = (self.temporal.weight[:, 0] * self.gain).repeat_interleave(self.depth, 0)
        bias = self.shift.repeat_interleave(self.depth) * spatial.sum(1)
        mixed = as_maps(x.mT.bmm(spatial.T.expand(len(x), -1, -1)).mT)
        if self.norm.training:
            return F.elu_(self.norm(depthwise(mixed, kernels, bias)))
        return F.elu_(depthwise(mixed, *fold_norm(kernels, bias, self.norm)))


class _SeparableConv(nn.Module):
    def __init__(self, size: _Sizes) -> None:
        super().__init__()
        n_mixed = size.n_temporal * size.depth
        self.temporal = nn.Conv1d(
            n_mixed, n_mixed, size.separable_length, groups=n_mixed, bias=False
        )
        self.pointwise = nn.Linear(n_mixed, size.n_maps, bias=False)
        self.norm = size.norm(size.n_maps)

    def forward(self, x: Tensor) -> Tensor:
        filtered = depthwise(x, self.temporal.weight[:, 0]).permute(0, 2, 3, 1)
        return F.elu_(self.norm(self.pointwise(filtered).permute(0, 3, 1, 2)))
