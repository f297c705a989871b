"""An SSVEP encoder whose weights are shared by all frequencies."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NoReturn

import torch
from torch import Tensor, nn

from sklas._data.block import Layout
from sklas._signal.harmonics import USUAL_REFRESH_RATE, Lines
from sklas.nn.encoders.base import Encoder, Recipe
from sklas.nn.encoders.harmonic_readout import BANDS, HarmonicReadout, Window, octave_weights
from sklas.nn.readouts import Readout

_KERNEL_OCTAVES = range(11)  # 1 to 1024 Hz
_N_SIDEBANDS = 4
_FLAT_BELOW = 15.0  # Hz
_ADDED_NOISE, _MIXING = 0.5, 0.25


class Harmonic(Encoder):
    """Measures a window's background, against which its readout weighs any flicker.

    The readout takes the frequency and phase from the numbers in a description, so a new frequency
    needs no training. See :class:`HarmonicReadout` for the score.

    Parameters
    ----------
    layout : Layout
        The input, with its rate.
    n_harmonics : int, default=3
        Those above the Nyquist frequency are dropped.
    refresh_rate : float or None, default=60.0
        The display's frames in a second, whose sidebands with the flicker are read like harmonics.
        Training weights down those that are absent; None leaves them out, as for LEDs.
    n_filters : int, default=32
        Spatial filters for each spectral line: the kinds of user that the model allows for.
    """

    recipe = Recipe(
        learning_rate=0.03,
        batch_size=48,
        steps=400,
        epochs=(4, 100),
        loss="cross_entropy",
        width=16,
        window=1.0,
        shortest_window=0.5,
    )
    any_length = True

    def __init__(
        self,
        layout: Layout,
        *,
        n_harmonics: int = 3,
        refresh_rate: float | None = USUAL_REFRESH_RATE,
        n_filters: int = 32,
    ) -> None:
        super().__init__()
        self.sfreq = layout.rate("The harmonic encoder")
        if min(n_harmonics, n_filters) < 1:
            raise ValueError(
                f"n_harmonics and n_filters must be at least 1, got {n_harmonics} and {n_filters}."
            )
        if refresh_rate is not None and not 0 < refresh_rate < math.inf:
            raise ValueError(f"refresh_rate must be a rate in Hz or None, got {refresh_rate!r}.")
        self.require_times(layout, max(4, round(0.1 * self.sfreq)))
        self.lines = Lines.of(n_harmonics, _N_SIDEBANDS, refresh_rate, self.sfreq)
        self.refresh_rate = refresh_rate
        self.sizes = (layout.n_channels, n_filters)
        self.feature_shape = (len(BANDS), layout.n_channels, layout.n_channels)
        distances = [[-abs(octave - band) for octave in _KERNEL_OCTAVES] for band in BANDS]
        self.kernels = nn.Parameter(torch.tensor(distances, dtype=torch.float32))
        self.log_shrinkage = nn.Parameter(torch.full((len(BANDS),), -3.0))

    @property
    def reads_onset(self) -> bool:  # type: ignore[override]
        """Whether training descriptions gave phases, which only a time-locked window can show."""
        return bool(self._readout[0].knows_phase)

    def run_front(self, x: Tensor, **context: Tensor) -> Tensor:
        """In training, stand in for new users: add another window as noise, and mix channels."""
        if not self.training:
            return x
        n_windows, n_channels, _ = x.shape
        noise = x.roll(1, 0).flip(2) * (2 * torch.rand(n_windows, 1, 1, device=x.device) - 1)
        mixing = torch.randn(n_windows, n_channels, n_channels, device=x.device)
        x = x + _ADDED_NOISE * noise
        return x + _MIXING / n_channels**0.5 * mixing @ x

    def run_backbone(self, maps: Tensor, **context: Tensor) -> Window:
        """Return the window with its shrunk covariance in each band."""
        # Flattening the 1/f background keeps slow waves from leaking into every line.
        maps = maps[..., 1:] - math.exp(-2 * math.pi * _FLAT_BELOW / self.sfreq) * maps[..., :-1]
        n_windows, n_channels, n_times = maps.shape
        rates = torch.fft.rfftfreq(n_times, 1 / self.sfreq, device=maps.device)[1:]
        spectra = torch.view_as_real(torch.fft.rfft(maps, norm="ortho")[..., 1:]).flatten(2)
        kernels = (self.kernels @ octave_weights(rates, _KERNEL_OCTAVES).T).softmax(1)
        weighted = spectra[:, None] * kernels.repeat_interleave(2, 1)[:, None]
        noise = (weighted.flatten(1, 2) @ spectra.mT).view(n_windows, *self.feature_shape)
        power = noise.diagonal(dim1=2, dim2=3).mean(2)
        floor = power * (self.log_shrinkage.exp() + 1e-4) + 1e-9
        noise = noise + floor[..., None, None] * torch.eye(n_channels, device=maps.device)
        return Window(maps, context["onset"], noise)

    def prepare(self, batches: Iterable[dict[str, Tensor]]) -> None:
        """Find the latency, whose loss has too many minima for gradient descent."""
        windows = ((self(batch["x"], onset=batch["onset"]), batch["y"]) for batch in batches)
        self._readout[0].start_latency(windows)

    def language_readout(self, text_width: int, width: int, center: bool) -> Readout:
        """Return the readout that understands frequencies and phases."""
        readout = HarmonicReadout(self.lines, *self.sizes, text_width, width, center=center)
        self._readout = (readout,)  # In a tuple, so that its weights are not registered twice.
        return readout

    def class_layers(self, n_classes: int) -> NoReturn:
        """Refuse, since class numbers say nothing of frequencies."""
        raise ValueError(
            "The harmonic encoder reads frequencies from descriptions. Use LaSClassifier with "
            'prompts such as "An SSVEP at 9.25 Hz."'
        )
