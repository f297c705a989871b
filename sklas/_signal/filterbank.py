"""The SSVEP filter bank and sine-cosine references (Chen et al. 2015; Nakanishi et al. 2018)."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import signal
from torch import Tensor

Band = tuple[float, float]

# Up to this length, one product with the filter's matrix beats running the recursion.
_LONGEST_MATRIX = 512


def check_bands(bands: Sequence[Sequence[float]], sfreq: float) -> tuple[Band, ...]:
    """Return pass bands in Hz as tuples, refusing any that the rate cannot carry."""
    if np.ndim(np.array(bands, dtype=object)) != 2 or np.shape(bands)[1] != 2:
        raise ValueError(f"Bands must be a list of (low, high) pairs in Hz, got {bands!r}.")
    for low, high in bands:
        if not 0 < low < high < sfreq / 2:
            raise ValueError(
                f"The band ({low:g}, {high:g}) Hz must rise from above 0 to below the Nyquist "
                f"limit, which is {sfreq / 2:g} Hz at a rate of {sfreq:g} Hz."
            )
    return tuple((float(low), float(high)) for low, high in bands)


def check_frequencies(
    labels: Sequence[Any], freqs: Sequence[Any], sfreq: float
) -> tuple[float, ...]:
    """Return each label's stimulus frequency in Hz, refusing any that the rate cannot carry."""
    for label, freq in zip(labels, freqs, strict=True):
        if not isinstance(freq, Real) or not 0 < float(freq) < sfreq / 2:
            raise ValueError(
                f"The frequency of {label!r} must lie between 0 and the Nyquist limit of "
                f"{sfreq / 2:g} Hz, got {freq!r}. For a class without one, use TRCA or "
                'LaSClassifier(encoder="harmonic").'
            )
    return tuple(map(float, freqs))


def ssvep_bands(
    bands: int | Sequence[Sequence[float]], sfreq: float, lowest: float = 8.0, highest: float = 0.0
) -> tuple[Band, ...]:
    """Return explicit bands checked, or up to this number of default ones.

    Default band n starts 2 Hz under n times the `lowest` stimulus frequency. All end at 90 Hz, or
    above the `highest` stimulus frequency if that is more, as far as the rate allows.
    """
    if not isinstance(bands, int | np.integer):
        return check_bands(bands, sfreq)
    nyquist = sfreq / 2
    high = max(min(90.0, 0.8 * nyquist), min(highest + 2, (highest + nyquist) / 2))
    lows = [max(n * lowest - 2, n * lowest / 2) for n in range(1, bands + 1)]
    return check_bands([(low, high) for low in lows if low == lows[0] or low + 2 < high], sfreq)


def band_weights(n_bands: int) -> NDArray[np.float64]:
    """Return ``n ** -1.25 + 0.25`` for each band."""
    return np.arange(1, n_bands + 1) ** -1.25 + 0.25


def filter_bank(x: Tensor, bands: tuple[Band, ...], sfreq: float) -> Tensor:
    """Filter (..., times) forwards and backwards in each band, giving (bands, ..., times).

    The filters are Chebyshev type I. Each row of the result has its mean removed.
    """
    n_times = x.shape[-1]
    if n_times > _LONGEST_MATRIX:
        return torch.from_numpy(_run_filters(x.cpu().numpy(), bands, sfreq)).to(x)
    rows = x.reshape(1, -1, n_times).expand(len(bands), -1, -1)
    return torch.bmm(rows, _filter_matrices(bands, sfreq, n_times).to(x)).view(-1, *x.shape)


@functools.lru_cache(maxsize=64)
@torch.inference_mode(False)
def reference_bases(
    freqs: tuple[float, ...], n_harmonics: int, sfreq: float, n_times: int
) -> Tensor:
    """Return orthonormal bases of centred sines and cosines: (freqs, 2 * n_harmonics, n_times).

    Harmonics at or above the Nyquist frequency leave rows of zeros.
    """
    harmonics = np.outer(freqs, np.arange(1, n_harmonics + 1))[..., None]
    angles = 2 * np.pi * harmonics * np.arange(1, n_times + 1) / sfreq
    rows = np.concatenate([f(angles) * (harmonics < sfreq / 2) for f in (np.sin, np.cos)], 1)
    return orthonormal_rows(torch.from_numpy(rows - rows.mean(-1, keepdims=True)))


def orthonormal_rows(x: Tensor) -> Tensor:
    """Return bases of the row spaces of (..., rows, times); dependent rows give rows of zeros."""
    power, directions = torch.linalg.eigh(x @ x.mT)
    gain = torch.where(power > 1e-12 * power[..., -1:], power.rsqrt(), 0)
    return (directions * gain.unsqueeze(-2)).mT @ x


@functools.lru_cache(maxsize=256)
def chebyshev(band: Band, sfreq: float) -> NDArray[Any]:
    """Return second-order sections: 0.5 dB of ripple, at the order that stops by 40 dB."""
    low, high = band
    lower_gap = np.interp(low, [6, 14, 22], [2, 4, 6])
    stop = (max(low - lower_gap, low / 2), min(high + 10, (high + sfreq / 2) / 2))
    order, edges = signal.cheb1ord(band, stop, 3, 40, fs=sfreq)
    return signal.cheby1(order, 0.5, edges, "bandpass", output="sos", fs=sfreq)


def zero_phase(data: NDArray[Any], sections: NDArray[Any]) -> NDArray[Any]:
    """Filter the last axis forwards and backwards, however short it is."""
    padding = min(3 * (2 * len(sections) + 1), data.shape[-1] - 1)
    return signal.sosfiltfilt(sections, data, padlen=padding)


def _run_filters(data: NDArray[Any], bands: tuple[Band, ...], sfreq: float) -> NDArray[Any]:
    filtered = np.stack([zero_phase(data, chebyshev(band, sfreq)) for band in bands])
    filtered -= filtered.mean(-1, keepdims=True)
    return filtered


@functools.lru_cache(maxsize=48)
@torch.inference_mode(False)
def _filter_matrices(bands: tuple[Band, ...], sfreq: float, n_times: int) -> Tensor:
    return torch.from_numpy(_run_filters(np.eye(n_times), bands, sfreq))
