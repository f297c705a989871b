"""The spectral lines of a flicker in a window, with time counted from the stimulus."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor

from sklas._signal.scaling import constant

USUAL_LATENCY, USUAL_REFRESH_RATE = 0.13, 60.0
_SLOWEST_SIDEBAND = 3.0


class Lines(NamedTuple):
    """Where a flicker at f shows in a recording at `sfreq`: at ``offset + multiple · f`` Hz."""

    multiples: tuple[int, ...]
    offsets: tuple[float, ...]
    sfreq: float

    @classmethod
    def of(
        cls, n_harmonics: int, n_sidebands: int, refresh_rate: float | None, sfreq: float
    ) -> Lines:
        """List the harmonics, then the sidebands ``refresh_rate − k·f``.

        A display draws a flicker frame by frame, which mirrors its harmonics about the refresh
        rate. The brain follows these as it does the harmonics.
        """
        lines = [(k, 0.0) for k in range(1, n_harmonics + 1)]
        if refresh_rate:
            lines += [(-k, float(refresh_rate)) for k in range(1, n_sidebands + 1)]
        multiples, offsets = zip(*lines, strict=True)
        return cls(multiples, offsets, sfreq)

    def rates(self, freqs: Tensor) -> Tensor:
        """Return the lines of flickers at `freqs`, in Hz: (*freqs.shape, n_lines)."""
        return freqs[..., None] * constant(self.multiples, freqs) + constant(self.offsets, freqs)

    def present(self, freqs: Tensor) -> Tensor:
        """Tell which of :meth:`rates` the recording can show."""
        rates, lowest = self.rates(freqs), [_SLOWEST_SIDEBAND * (k < 0) for k in self.multiples]
        return (rates > constant(lowest, freqs)) & (rates < self.sfreq / 2)

    def angles(self, freqs: Tensor, phases: Tensor, times: Tensor) -> Tensor:
        """Return each line's angle in radians at `times`: (*broadcast shape, n_lines)."""
        start = phases[..., None] * constant(self.multiples, freqs)
        return 2 * math.pi * self.rates(freqs) * times[..., None] + start

    def waves(self, freqs: Tensor, n_times: int) -> Tensor:
        """Return cosines and negative sines from a window's start: (freqs, times, 2, n_lines)."""
        times = torch.arange(n_times, device=freqs.device, dtype=freqs.dtype) / self.sfreq
        angles = -2 * math.pi * self.rates(freqs)[:, None] * times[:, None]
        return torch.stack([angles.cos(), angles.sin()], 2) * self.present(freqs)[:, None, None]

    def demodulate(self, x: Tensor, freqs: Tensor) -> Tensor:
        """Return Fourier coefficients, scaled so that white noise keeps its variance.

        Parameters
        ----------
        x : Tensor of shape (n_windows, n_channels, n_times)
        freqs : Tensor of shape (n_flickers,)
            In Hz.

        Returns
        -------
        Tensor of shape (n_windows, n_channels, 2, n_lines, n_flickers)
            Real and imaginary parts, with time counted from the window's first sample.
        """
        waves = self.waves(freqs, x.shape[2]).permute(1, 2, 3, 0) / x.shape[2] ** 0.5
        return torch.tensordot(x, waves, 1)

    def own_responses(self, x: Tensor, onset: Tensor, freqs: Tensor, phases: Tensor) -> Tensor:
        """Return each window's response to its own flicker, relative to that flicker's phase.

        `x` has the shape (n_windows, n_channels, n_times); `onset` in seconds, `freqs` in Hz and
        `phases` in radians have (n_windows,). The result is complex: (windows, lines, channels).
        """
        distinct, which = freqs.unique(return_inverse=True)
        waves = self.waves(distinct, x.shape[2]).flatten(2)[which]
        z = torch.complex(*(x @ waves).chunk(2, 2)).mT / x.shape[2] ** 0.5
        return z * torch.exp(-1j * self.angles(freqs, phases, onset))[..., None]

    def find_latency(self, responses: Tensor, freqs: Tensor) -> float:
        """Return the delay in seconds that best lines up the responses to different frequencies.

        The search spans more than any visual latency, because trials are often cropped without
        their start time being stated. Near ties go to the usual latency.

        Parameters
        ----------
        responses : complex Tensor of shape (n_windows, n_lines, n_channels)
            From :meth:`own_responses`, whitened.
        freqs : Tensor of shape (n_windows,)
            In Hz.
        """
        distinct, which = freqs.unique(return_inverse=True)
        sums = responses.new_zeros(len(distinct), *responses.shape[1:])
        sums.index_add_(0, which, responses)
        delays = torch.arange(-0.5, 0.6, 0.004, device=freqs.device, dtype=freqs.dtype)
        turns = torch.exp(1j * self.angles(distinct, 0 * distinct, delays[:, None]))
        coherence = torch.einsum("dfh,fhc->dhc", turns, sums).abs().square().sum((1, 2))
        return float(delays[(coherence * (1 - 0.2 * (delays - USUAL_LATENCY).abs())).argmax()])
