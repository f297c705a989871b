"""MTSNet (Lan et al.): multi-scale fusion of the waveform and its spectrum."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn

from sklas._data.block import Layout
from sklas.nn.encoders.spectral import Residual, SpectralEncoder, Spectrum, Unit, small_linear
from sklas.nn.layers import Dropout


class MTSNet(SpectralEncoder):
    """A waveform branch and a spectral branch, joined and fused.

    Parameters
    ----------
    layout : Layout
        The input, with its rate.
    band, resolution, dropout
        As for :class:`SSVEPFormer`.
    """

    def __init__(
        self,
        layout: Layout,
        *,
        band: tuple[float, float] = (8, 64),
        resolution: float = 0.2,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.require_times(layout, 8)
        self.spectrum = Spectrum(layout, band, resolution)
        n_rows, n_times, n_bins = 2 * layout.n_channels, layout.n_times, self.spectrum.width

        def unit(length: int, width: int) -> Unit:
            return Unit(n_rows, n_rows, length, width, dropout)

        def blocks(width: int, mixers: Callable[[], list[nn.Module]]) -> nn.Sequential:
            layers = nn.Sequential()
            for _ in range(2):
                widen = [small_linear(width, 2 * width), nn.GELU(), Dropout(dropout)]
                mlp = nn.Sequential(*widen, small_linear(2 * width, width), Dropout(dropout))
                layers.extend([Residual(width, *mixers()), Residual(width, mlp)])
            return layers

        self.time_branch = nn.Sequential(
            Unit(layout.n_channels, n_rows, 1, n_times, dropout),
            blocks(n_times, lambda: [_Cascade(unit(15, n_times), unit(31, n_times))]),
        )
        self.spectral_branch = nn.Sequential(
            Unit(layout.n_channels, n_rows, 1, n_bins, dropout),
            blocks(n_bins, lambda: [unit(31, n_bins)]),
        )
        joined = n_times + n_bins
        self.backbone = blocks(joined, lambda: [unit(length, joined) for length in (31, 15, 7)])
        self.feature_shape = (n_rows, joined)

    def run_front(self, x: Tensor, **context: Tensor) -> Tensor:
        """Join both branches. A temporal mask reaches the waveform branch only."""
        spectrum = self.spectrum(context.get("unmasked", x))
        return torch.cat([self.time_branch(x), self.spectral_branch(spectrum)], -1)


class _Cascade(nn.Module):
    def __init__(self, first: Unit, second: Unit) -> None:
        super().__init__()
        self.first, self.second = first, second

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        return x + self.second(x)
