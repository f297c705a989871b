"""Steps along time: filtering, resampling and cropping."""

from __future__ import annotations

import functools
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from sklas._constraints import COUNT, POSITIVE
from sklas._data.trials import Trials
from sklas._signal.filterbank import zero_phase
from sklas._signal.resampling import resample
from sklas.preprocessing._base import TrialTransformer, apply_in_chunks


class BandPass(TrialTransformer):
    """Filter each trial with a Butterworth filter.

    Parameters
    ----------
    low, high : float or None, default=8.0 and 30.0
        The edges in Hz. With one of them None, it is a low-pass or a high-pass.
    order : int, default=4
        The order of the design.
    causal : bool, default=False
        Filter forwards only, as a live decoder must, starting as if the first sample had always
        been there. By default the filter also runs backwards and so shifts no phase.
    sfreq : float, optional
        Sampling rate in Hz, for arrays.

    Notes
    -----
    Zero-phase filtering carries later samples into earlier ones. To time a decision honestly,
    crop before filtering, or use ``causal=True``.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "low": [POSITIVE, None],
        "high": [POSITIVE, None],
        "order": [COUNT],
        "causal": ["boolean"],
        "sfreq": [POSITIVE, None],
    }

    def __init__(
        self,
        low: float | None = 8.0,
        high: float | None = 30.0,
        *,
        order: int = 4,
        causal: bool = False,
        sfreq: float | None = None,
    ) -> None:
        self.low = low
        self.high = high
        self.order = order
        self.causal = causal
        self.sfreq = sfreq

    def sections(self, sfreq: float) -> NDArray[np.float64]:
        """Return the filter at this rate in Hz, as second-order sections of shape (n, 6)."""
        edges = [edge for edge in (self.low, self.high) if edge is not None]
        if not edges or edges != sorted(set(edges)) or edges[-1] >= sfreq / 2:
            raise ValueError(
                f"The band ({self.low}, {self.high}) Hz needs one or two rising edges below the "
                f"Nyquist limit, which is {sfreq / 2:g} Hz at a rate of {sfreq:g} Hz."
            )
        kind = "lowpass" if self.low is None else "highpass" if self.high is None else "bandpass"
        return _butterworth(self.order, tuple(edges), kind, sfreq).copy()

    def _transform(self, trials: Trials) -> Trials:
        sections = self.sections(trials.layout.rate("BandPass"))

        def run(data: NDArray[Any]) -> NDArray[Any]:
            if not self.causal:
                return zero_phase(data, sections)
            state = signal.sosfilt_zi(sections)[:, None, None] * data[..., :1]
            return signal.sosfilt(sections, data, zi=state)[0]

        return trials.with_data(apply_in_chunks(trials, run))


class Resample(TrialTransformer):
    """Change the sampling rate, with an anti-aliasing filter.

    Parameters
    ----------
    new_sfreq : float
        The new rate in Hz.
    sfreq : float, optional
        The old rate in Hz, for arrays.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "new_sfreq": [POSITIVE],
        "sfreq": [POSITIVE, None],
    }

    def __init__(self, new_sfreq: float, *, sfreq: float | None = None) -> None:
        self.new_sfreq = new_sfreq
        self.sfreq = sfreq

    def _transform(self, trials: Trials) -> Trials:
        sfreq = trials.layout.rate("Resample")
        data = apply_in_chunks(trials, lambda x: resample(x, sfreq, self.new_sfreq))
        return trials.with_data(data, sfreq=float(self.new_sfreq))


class Crop(TrialTransformer):
    """Keep a span of each trial, without copying it.

    Parameters
    ----------
    tmin, tmax : float, optional
        Seconds after the stimulus. The sample at `tmax` is left out. By default, the trial's ends.
    sfreq : float, optional
        Sampling rate in Hz, for arrays.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "tmin": [Real, None],
        "tmax": [Real, None],
        "sfreq": [POSITIVE, None],
    }

    def __init__(
        self, tmin: float | None = None, tmax: float | None = None, *, sfreq: float | None = None
    ) -> None:
        self.tmin = tmin
        self.tmax = tmax
        self.sfreq = sfreq

    def _transform(self, trials: Trials) -> Trials:
        layout = trials.layout
        sfreq = layout.rate("Crop")
        start = 0 if self.tmin is None else round((self.tmin - layout.tmin) * sfreq)
        stop = layout.n_times if self.tmax is None else round((self.tmax - layout.tmin) * sfreq)
        if not 0 <= start < stop <= layout.n_times:
            raise ValueError(
                f"Cannot crop to tmin={self.tmin}, tmax={self.tmax}: the trials run from "
                f"{layout.tmin:g} to {layout.tmin + layout.n_times / sfreq:g} s."
            )
        return trials[..., start:stop]


@functools.lru_cache(maxsize=64)
def _butterworth(order: int, edges: tuple[float, ...], kind: str, sfreq: float) -> NDArray[Any]:
    return signal.butter(order, np.squeeze(edges), kind, output="sos", fs=sfreq)
