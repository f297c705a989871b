"""One person's SSVEP, learned from all their stimuli at once.

The response at each spectral line changes slowly with the flicker's frequency once the latency is
taken out, so neighbouring stimuli lend each other their trials. With the noise's cross-spectrum,
that gives a matched filter for any frequency from one trial of each class.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from sklas._signal.harmonics import Lines

# In Hz: how far a response stays alike, and how far the noise does.
_RESPONSE_REACH, _NOISE_REACH = 7.0, 5.0
# Shares of the response's variance: a stimulus's own part, and one window's noise.
_OWN_SHARE, _WINDOW_NOISE = 0.02, 1.0
_SHRINKAGE = 1e-3
_PHASE_FREE_LINES = 3


class Response(NamedTuple):
    """What calibration found. Complex arrays have a last axis of real and imaginary parts.

    Attributes
    ----------
    freqs, counts : Tensor of shape (n_stimuli,)
        Each stimulus's frequency in Hz, and how many windows would tile its trials.
    means : Tensor of shape (n_stimuli, lines, channels, 2)
        Its mean response.
    power : Tensor of shape (lines, channels, channels, 2)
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

    def whiteners(self, rates: Tensor) -> Tensor:
        """Return inverse Cholesky factors of shape (*rates.shape, channels, channels)."""
        kernels = (-0.5 * ((rates[..., None] - self.rates) / _NOISE_REACH) ** 2).softmax(-1)
        spectra = torch.view_as_complex(torch.tensordot(kernels, self.spectra, 1))
        identity = torch.eye(spectra.shape[-1], dtype=spectra.dtype)
        power = spectra.diagonal(dim1=-2, dim2=-1).real.mean(-1)[..., None, None]
        factors = torch.linalg.cholesky(spectra + (_SHRINKAGE * power + 1e-6) * identity)
        return torch.linalg.solve_triangular(factors, identity, upper=False)


def measure_noise(x: Tensor, freqs: Tensor, lines: Lines) -> Noise:
    """Return the noise in windows (n, channels, times), less each one's flicker at `freqs` (n,)."""
    distinct, which = freqs.unique(return_inverse=True)
    waves = lines.waves(distinct, x.shape[2]).flatten(2)
    fits = torch.linalg.solve(waves.mT @ waves + 1e-3 * torch.eye(waves.shape[2]), waves.mT)
    residuals = x - x @ waves[which] @ fits[which]
    rates = torch.fft.rfftfreq(x.shape[2], 1 / lines.sfreq, dtype=x.dtype)
    kept = (rates > 0) & (rates <= lines.rates(distinct).max() + 3 * _NOISE_REACH)
    spectra = torch.fft.rfft(residuals, norm="ortho")[..., kept].permute(2, 1, 0)
    return Noise(rates[kept], torch.view_as_real(spectra @ spectra.mH / len(x)))


def fit_response(
    responses: Tensor, y: Tensor, freqs: Tensor, counts: Tensor, lines: Lines, whitener: Tensor
) -> Response:
    """Average :meth:`Lines.own_responses` by stimulus, and line the averages up.

    `y` (windows,) indexes `freqs` and `counts` (stimuli,). `whitener` (lines, channels, channels)
    is that of any one stimulus.
    """
    sums = responses.new_zeros(len(freqs), *responses.shape[1:]).index_add(0, y, responses)
    means = sums / y.bincount(minlength=len(freqs)).clamp(min=1)[:, None, None]
    latency = freqs.new_tensor(lines.find_latency((whitener @ means[..., None])[..., 0], freqs))
    means = means * torch.exp(1j * lines.angles(freqs, 0 * freqs, latency))[..., None]
    power = responses.permute(1, 2, 0) @ responses.transpose(0, 1).conj() / len(y)
    return Response(freqs, counts, torch.view_as_real(means), torch.view_as_real(power), latency)


class MatchedFilters:
    """The filters for some flickers, given by `freqs` in Hz and `phases` in radians.

    `whiteners` has the shape (flickers, lines, channels, channels).
    """

    def __init__(
        self, response: Response, lines: Lines, whiteners: Tensor, freqs: Tensor, phases: Tensor
    ) -> None:
        self.freqs, self.phases, self.latency = freqs, phases, response.latency
        self.lines, self.whiteners = lines, whiteners
        seen = response.counts > 0
        known, counts = response.freqs[seen], response.counts[seen]
        # The mean of a Gaussian process over frequency, for each line.
        spread = _kinship(lines, known, known) + (_WINDOW_NOISE / counts).diag()
        weights = torch.linalg.solve(spread, _kinship(lines, known, freqs))
        expected = torch.einsum("hsf,shcp->fhcp", weights, response.means[seen]).contiguous()
        templates = (whiteners @ torch.view_as_complex(expected)[..., None])[..., 0]
        # A Wiener gain drops the lines that this display or this person does not produce.
        by_chance = templates.shape[2] * (weights.square() / counts[:, None]).sum(1).T
        energy = templates.abs().square().sum(2).clamp(min=1e-20)
        self.templates = templates * (1 - by_chance / energy).clamp(min=0.05)[..., None]
        first = whiteners[:, :_PHASE_FREE_LINES]
        power = first @ torch.view_as_complex(response.power[:_PHASE_FREE_LINES]) @ first.mH
        self.directions = torch.linalg.eigh(power)[1][..., -1]

    def evidence(self, x: Tensor, onset: Tensor) -> Tensor:
        """Score windows (n, channels, times) with and without their phase: (n, flickers, 2)."""
        z = torch.complex(*self.lines.demodulate(x, self.freqs).unbind(2)).permute(3, 2, 1, 0)
        angles = self.lines.angles(self.freqs, self.phases, (onset - self.latency)[:, None])
        white = self.whiteners @ (z * torch.exp(-1j * angles).permute(1, 2, 0)[:, :, None])
        size = torch.linalg.vector_norm(self.templates, dim=(1, 2)).clamp(min=1e-12)
        locked = (self.templates.conj()[..., None] * white).real.sum((1, 2)) / size[:, None]
        along = (self.directions.conj()[..., None] * white[:, :_PHASE_FREE_LINES]).sum(2)
        return torch.stack([locked.T, along.abs().square().log1p().sum(1).T], 2)


def _kinship(lines: Lines, a: Tensor, b: Tensor) -> Tensor:
    """Return how alike the responses to flickers `a` and `b` are: (lines, len(a), len(b))."""
    gaps = lines.rates(a).T[..., None] - lines.rates(b).T[:, None]
    alike = (-0.5 * (gaps / _RESPONSE_REACH) ** 2).exp() + _OWN_SHARE * (gaps.abs() < 1e-4)
    return alike * lines.present(a).T[..., None] * lines.present(b).T[:, None]
