"""SSVEPFormer (Chen et al. 2023)."""

from __future__ import annotations

from torch import Tensor, nn

from sklas._data.block import Layout
from sklas.nn.encoders.spectral import Residual, SpectralEncoder, Spectrum, Unit, small_linear
from sklas.nn.layers import Dropout


class SSVEPFormer(SpectralEncoder):
    """Convolutions along the complex spectrum, which is computed inside the network.

    Parameters
    ----------
    layout : Layout
        The input, with its rate.
    band : tuple of float, default=(8, 64)
        The frequencies read, in Hz. It stops at the Nyquist frequency.
    resolution : float, default=0.2
        Spacing of the bins, in Hz.
    dropout : float, default=0.5
        Throughout.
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
        self.front = spectrum = Spectrum(layout, band, resolution)
        n_rows, width = self.feature_shape = (2 * layout.n_channels, spectrum.width)
        layers: list[nn.Module] = [Unit(layout.n_channels, n_rows, 1, width, dropout)]
        for _ in range(2):
            mlp = nn.Sequential(small_linear(width, width), nn.GELU(), Dropout(dropout))
            layers += [
                Residual(width, Unit(n_rows, n_rows, 31, width, dropout)),
                Residual(width, mlp),
            ]
        self.backbone = nn.Sequential(*layers)

    def run_front(self, x: Tensor, **context: Tensor) -> Tensor:
        """Return the spectrum of the window as it was before any temporal mask."""
        return self.front(context.get("unmasked", x))
