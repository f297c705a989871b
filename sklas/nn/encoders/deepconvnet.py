"""DeepConvNet (Schirrmeister et al. 2017)."""

from __future__ import annotations

from torch import nn

from sklas._data.block import Layout
from sklas.nn.convolution import TemporalSpatialConv
from sklas.nn.encoders.base import Encoder
from sklas.nn.layers import Dropout

_LENGTH, _POOL, _STRIDE = 10, 3, 2


class DeepConvNet(Encoder):
    """Four convolution blocks of 25 to 200 maps, pooled so that one second at 250 Hz is enough.

    Parameters
    ----------
    layout : Layout
        The input.
    dropout : float, default=0.5
        After each block.
    """

    settles_norms = True

    def __init__(self, layout: Layout, *, dropout: float = 0.5) -> None:
        super().__init__()
        n_times, min_times = layout.n_times, 1
        for _ in range(4):
            n_times = (n_times - _LENGTH + 1 - _POOL) // _STRIDE + 1
            min_times = (min_times - 1) * _STRIDE + _POOL + _LENGTH - 1
        self.require_times(layout, min_times)
        self.front = self.make_front(layout.n_channels)
        layers = _block_end(dropout)
        for n_maps in (50, 100, 200):
            layers += [
                nn.Conv2d(n_maps // 2, n_maps, (1, _LENGTH), bias=False),
                nn.BatchNorm2d(n_maps),
            ]
            layers += _block_end(dropout)
        self.backbone = nn.Sequential(*layers)
        self.feature_shape = (200, 1, n_times)

    def make_front(self, n_channels: int) -> nn.Module:
        """Return the temporal and spatial convolutions."""
        return TemporalSpatialConv(n_channels, 25, _LENGTH, bias=False)


def _block_end(dropout: float) -> list[nn.Module]:
    # ELU rises monotonically, so pooling first gives the same values for half the work.
    return [nn.MaxPool2d((1, _POOL), (1, _STRIDE)), nn.ELU(), Dropout(dropout)]
