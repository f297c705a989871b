"""Parts that SSVEPFormer and MTSNet share."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from sklas._data.block import Layout
from sklas.nn.convolution import convolve
from sklas.nn.encoders.base import Encoder, Recipe
from sklas.nn.layers import AveragePlusMaxPool, Dropout

_POOL = 10


class SpectralEncoder(Encoder):
    """An encoder whose features have the shape (2 × channels, n)."""

    recipe = Recipe(weight_decay=1e-4)

    def class_layers(self, n_classes: int) -> tuple[nn.Module, int]:
        """Return a hidden layer with six units for each class."""
        width = 6 * n_classes
        hidden = [
            small_linear(math.prod(self.feature_shape), width),
            nn.LayerNorm(width),
            nn.GELU(),
        ]
        return nn.Sequential(nn.Flatten(), Dropout(0.5), *hidden, Dropout(0.5)), width

    def language_layers(self) -> tuple[nn.Module, int]:
        """Pool each row by 10."""
        n_rows, width = self.feature_shape
        return AveragePlusMaxPool(_POOL), n_rows * (width // _POOL)


class Spectrum(nn.Module):
    """Real and imaginary parts in `band` (Hz), at `resolution` (Hz) or finer."""

    def __init__(self, layout: Layout, band: tuple[float, float], resolution: float) -> None:
        super().__init__()
        sfreq = layout.rate("A spectral encoder")
        self.n_fft = max(round(sfreq / resolution), layout.n_times)
        low, high = (round(min(edge, sfreq / 2) * self.n_fft / sfreq) for edge in band)
        if high - low < _POOL:
            raise ValueError(
                f"Too little of the band {band} Hz lies below the Nyquist limit of {sfreq / 2:g} "
                'Hz. Give another in encoder_params={"band": ...}.'
            )
        self.bins, self.width = slice(low, high), 2 * (high - low)

    def forward(self, x: Tensor) -> Tensor:
        """Map (batch, channels, times) to (batch, channels, width)."""
        spectrum = torch.fft.rfft(x, self.n_fft)[..., self.bins]
        return torch.cat([spectrum.real, spectrum.imag], -1) * (2 / x.shape[-1])


class Unit(nn.Module):
    """A convolution with rows as channels, then layer normalisation, GELU and dropout."""

    def __init__(self, n_in: int, n_rows: int, length: int, width: int, dropout: float) -> None:
        super().__init__()
        self.conv = nn.Conv1d(n_in, n_rows, length, padding=length // 2)
        nn.init.normal_(self.conv.weight, std=0.01)
        self.rest = nn.Sequential(nn.LayerNorm(width), nn.GELU(), Dropout(dropout))

    def forward(self, x: Tensor) -> Tensor:
        """Map (batch, n_in, width) to (batch, n_rows, width)."""
        weight = self.conv.weight
        if weight.shape[2] == 1:
            return self.rest(self.conv(x))
        return self.rest(convolve(x, weight, self.conv.bias, weight.shape[2] // 2))


class Residual(nn.Module):
    """``x + Σ branch(LayerNorm(x))``, for an `x` whose last axis has this `width`."""

    def __init__(self, width: int, *branches: nn.Module) -> None:
        super().__init__()
        self.norm, self.branches = nn.LayerNorm(width), nn.ModuleList(branches)

    def forward(self, x: Tensor) -> Tensor:
        """Keep the shape (batch, rows, width)."""
        normed = self.norm(x)
        return sum((branch(normed) for branch in self.branches), x)


def small_linear(n_in: int, n_out: int) -> nn.Linear:
    """Return a linear layer whose weights start with an SD of 0.01."""
    layer = nn.Linear(n_in, n_out)
    nn.init.normal_(layer.weight, std=0.01)
    return layer
