"""One person's SSVEP, learned from all their stimuli at once.

The response at each harmonic changes slowly with the flicker's frequency once the latency is taken
out, so neighbouring stimuli lend each other their trials. With the noise's cross-spectrum, that
gives a matched filter for any frequency from one trial of each class.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from sklas._signal.harmonics import (
    demodulate,
    find_latency,
    flicker_angles,
    harmonics_of,
)

N_HARMONICS = 5
# In Hz: how far a response stays alike, and how far the noise does.
_RESPONSE_REACH, _NOISE_REACH = 3.0, 3.0
# Shares of the response's variance: a stimulus's own part, and one trial's noise.
_OWN_SHARE, _TRIAL_NOISE = 0.05, 0.15
_SHRINKAGE = 1e-3


class Response(NamedTuple):
    """What calibration found. Complex arrays have a last axis of real and imaginary parts.

    Attributes
    ----------
    freqs, counts : Tensor of shape (n_stimuli,)
        Each stimulus's frequency in Hz, and its number of trials.
    means : Tensor of shape (n_stimuli, harmonics, channels, 2)
        Its mean response.
    power : Tensor of shape (harmonics, channels, channels, 2)
        The cross-spectrum of the response, over all stimuli and whatever its phase.
    latency : Tensor of shape ()
        In seconds.
    """

    freqs: Tensor
    counts: Tensor
    means: Tensor
    power: Tensor
    latency: Tensor


class Noise(NamedTuple):
    """Cross-spectra of shape (n_rates, channels, channels, 2) at `rates` in Hz."""

    rates: Tensor
    spectra: Tensor

    def whiteners(self, freqs: Tensor) -> Tensor:
        """Return inverse Cholesky factors at each harmonic: (freqs, harmonics, channels, channels)."""
        gaps = harmonics_of(freqs, N_HARMONICS)[..., None] - self.rates
        kernels = (-0.5 * (gaps / _NOISE_REACH) ** 2).softmax(2)
        spectra = torch.view_as_complex(torch.tensordot(kernels, self.spectra, 1))
        identity = torch.eye(spectra.shape[2], dtype=spectra.dtype)
        power = spectra.diagonal(dim1=2, dim2=3).real.mean(2)[..., None, None]
        factors = torch.linalg.cholesky(spectra + (_SHRINKAGE * power + 1e-6) * identity)
        return torch.linalg.solve_triangular(factors, identity, upper=False)


def measure_noise(x: Tensor, freqs: Tensor, sfreq: float) -> Noise:
    """Return the noise in windows (n, channels, times), less each one's flicker at `freqs` (n,)."""
    times = torch.arange(x.shape[2], dtype=x.dtype) / sfreq
    angles = flicker_angles(freqs[:, None], freqs.new_zeros(()), times, N_HARMONICS)
    below = (harmonics_of(freqs, N_HARMONICS) < sfreq / 2)[:, None]
    waves = torch.cat([angles.cos() * below, angles.sin() * below], 2)
    gram = waves.mT @ waves + 1e-3 * torch.eye(waves.shape[2])
    residuals = x - torch.linalg.solve(gram, (x @ waves).mT).mT @ waves.mT
    rates = torch.fft.rfftfreq(x.shape[2], 1 / sfreq, dtype=x.dtype)
    kept = (rates > 0) & (rates <= N_HARMONICS * freqs.max() + 3 * _NOISE_REACH)
    spectra = torch.fft.rfft(residuals, norm="ortho")[..., kept].permute(2, 1, 0)
    return Noise(rates[kept], torch.view_as_real(spectra @ spectra.mH / len(x)))


def fit_response(
    responses: Tensor, y: Tensor, freqs: Tensor, counts: Tensor, whitener: Tensor
) -> Response:
    """Average :func:`own_responses` by stimulus, and line the averages up.

    `y` (windows,) indexes `freqs` and `counts` (stimuli,). `whitener` (harmonics, channels,
    channels) is one of :meth:`Noise.whiteners`.
    """
    sums = responses.new_zeros(len(freqs), *responses.shape[1:]).index_add(0, y, responses)
    means = sums / y.bincount(minlength=len(freqs)).clamp(min=1)[:, None, None]
    latency = freqs.new_tensor(find_latency((whitener @ means[..., None])[..., 0], freqs))
    means = means * _turn(freqs, freqs.new_zeros(()), latency)[..., None]
    power = responses.permute(1, 2, 0) @ responses.transpose(0, 1).conj() / len(y)
    return Response(freqs, counts, torch.view_as_real(means), torch.view_as_real(power), latency)


class MatchedFilters:
    """The filters for some flickers, given by `freqs` in Hz and `phases` in radians."""

    def __init__(
        self, response: Response, whiteners: Tensor, freqs: Tensor, phases: Tensor
    ) -> None:
        self.freqs, self.phases, self.latency = freqs, phases, response.latency
        seen = response.counts > 0
        known = response.freqs[seen]
        # The mean of a Gaussian process over frequency.
        spread = _kinship(known, known) + (_TRIAL_NOISE / response.counts[seen]).diag()
        weights = torch.linalg.solve(spread, _kinship(known, freqs)).T
        expected = torch.view_as_complex(torch.tensordot(weights, response.means[seen], 1))
        self.templates = (whiteners @ expected[..., None])[..., 0]
        power = whiteners @ torch.view_as_complex(response.power) @ whiteners.mH
        self.directions = torch.linalg.eigh(power)[1][..., -1]
        self.whiteners = whiteners

    def evidence(self, x: Tensor, onset: Tensor, sfreq: float) -> Tensor:
        """Score windows (n, channels, times) with and without their phase: (n, flickers, 2)."""
        z = torch.complex(*demodulate(x, harmonics_of(self.freqs, N_HARMONICS), sfreq).unbind(2))
        z = z * _turn(self.freqs, self.phases, (onset - self.latency)[:, None]).conj()[:, None]
        white = self.whiteners @ z.permute(2, 3, 1, 0)
        match = (self.templates.conj()[..., None] * white).real.sum((1, 2))
        size = torch.linalg.vector_norm(self.templates, dim=(1, 2)).clamp(min=1e-12)
        locked = match / size[:, None]
        free = (
            (self.directions.conj()[..., None] * white).sum(2)[:, :3].abs().square().log1p().sum(1)
        )
        return torch.stack([locked.T, free.T], 2)


def _kinship(a: Tensor, b: Tensor) -> Tensor:
    gaps = a[:, None] - b
    return (-0.5 * (gaps / _RESPONSE_REACH) ** 2).exp() + _OWN_SHARE * (gaps.abs() < 1e-4)


def _turn(freqs: Tensor, phases: Tensor, times: Tensor) -> Tensor:
    return torch.exp(1j * flicker_angles(freqs, phases, times, N_HARMONICS))
