"""A strided convolution and a bidirectional GRU, for speech features at about 30 Hz."""

from __future__ import annotations

from torch import Tensor, nn

from sklas._data.block import Layout
from sklas.nn.encoders.base import Encoder, Recipe


class CNNBiGRU(Encoder):
    """The recurrent speech baseline of Du-IN, read at its last step.

    Parameters
    ----------
    layout : Layout
        The input.
    dropout : float, default=0.2
        Between the two recurrent layers.
    """

    recipe = Recipe(weight_decay=0.05, epochs=(20, 200))

    def __init__(self, layout: Layout, *, dropout: float = 0.2) -> None:
        super().__init__()
        self.require_times(layout, 5)
        self.front = self.make_front(layout.n_channels)
        self.backbone = nn.GRU(128, 128, num_layers=2, dropout=dropout, bidirectional=True)
        self.feature_shape = (256,)

    def make_front(self, n_channels: int) -> nn.Module:
        """Return the convolution and its normalisation."""
        return nn.Sequential(nn.Conv1d(n_channels, 128, 5, 3, 2), nn.BatchNorm1d(128))

    def run_backbone(self, maps: Tensor, **context: Tensor) -> Tensor:
        """Map (batch, 128, steps) to the last step's output, (batch, 256)."""
        return self.backbone(maps.permute(2, 0, 1))[0][-1]

    def class_layers(self, n_classes: int) -> tuple[nn.Module, int]:
        """Return a linear layer of 128 units."""
        return nn.Linear(256, 128), 128
