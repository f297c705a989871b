"""A fitted estimator, rearranged to score windows of a stream."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklas._data.checks import as_trials, at_rate
from sklas._data.trials import Trials
from sklas.online._chain import Chain
from sklas.online._traced import TracedNetwork
from sklas.preprocessing import BandPass, Crop, Resample, UnifyMontage


class Contest(NamedTuple):
    """A set of candidates, and the function from a window to their probabilities."""

    classes: NDArray[Any]
    score: Callable[[NDArray[np.float64]], NDArray[np.float64]]


class StreamModel:
    """Splits a chain into a filter that runs on the stream and steps that run on each window.

    Parameters
    ----------
    chain : Chain
        Fitted.
    source : Trials
        Any trial with the stream's channels, rate, subject and dataset.

    Attributes
    ----------
    sections : ndarray of shape (n_sections, 6) or None
        The leading causal filters, joined.
    picks : ndarray of shape (n_used,) or slice
        The channels of the stream that are read. Windows hold only these.
    tmin : float
        Seconds from a stimulus to the first sample that the decoder reads.
    """

    def __init__(self, chain: Chain, source: Trials) -> None:
        self.sfreq = source.layout.rate("Live decoding")
        self.chain, self.sections = _split(chain, source)
        self._layout = chain.decoder_layout(source)
        self._crops = [step for step in chain.steps if isinstance(step, Crop)]
        given = self._layout if self._layout and chain.is_native else chain.input_layout(source)
        starts = [crop.tmin for crop in self._crops if crop.tmin is not None]
        self.tmin = max(starts, default=given.tmin if given else 0.0)
        if self._layout and chain.is_native:
            # Cropping rounds to a sample, and a time-locked model counts from that one.
            is_rounded = abs(self._layout.tmin - self.tmin) < 1 / self.sfreq
            self.tmin = self._layout.tmin if is_rounded else self.tmin
        else:
            # A step from another library drops the rate, so the decoder cannot check it.
            resamples = any(isinstance(step, Resample | UnifyMontage) for step in chain.steps)
            if given and given.sfreq and not resamples:
                at_rate(source, given.sfreq, "the model's ")
        picks = chain.channels_read(source) if source.ch_names else None
        is_all = picks in (None, list(range(source.layout.n_channels)))
        self.picks: Any = slice(None) if is_all else np.array(picks)
        self._source = source[:, self.picks].with_layout(tmin=self.tmin)
        self._traced: TracedNetwork | None = None

    def duration(self, given: float | None, name: str) -> float:
        """Return the seconds of parameter `name`: as `given`, else those that the decoder reads."""
        layout, limit = self._layout, self.chain.decision_time
        if given is not None and limit is not None and given > limit:
            raise ValueError(
                f"{name}={given!r} s is longer than the estimator's decision_time={limit!r} s, so "
                "the newest samples would go unread. Raise that, or remove it."
            )
        spans = [crop.tmax - self.tmin for crop in self._crops if crop.tmax is not None]
        if seconds := given or min(filter(None, [limit, *spans]), default=None):
            return seconds
        if layout is None:
            raise ValueError(f"This estimator does not know its trials' length. Pass {name}=.")
        return layout.n_times / (layout.sfreq or self.sfreq)

    def samples(self, seconds: float, name: str) -> int:
        """Convert parameter `name` to a number of the stream's samples."""
        return self._source.layout.samples(seconds, name)

    def try_out(self, n_times: int) -> None:
        """Score noise of this length, so that a mismatch is raised before the stream starts."""
        self.chain.predict_proba(self._noise(n_times)[0])

    def prepare(self, n_times: int) -> None:
        """Try out the longest window, and trace a network for it."""
        self.try_out(n_times)
        self._probes = self._noise(n_times)
        if not self.chain.steps:
            self._traced = TracedNetwork(self.chain.decoder, self._probes)

    def contest(self, candidates: Any) -> Contest:
        """Return the contest between `candidates`, or with None between the decoder's own."""
        chain = self.chain.with_candidates(candidates)
        chain.predict_proba(self._probes[0])  # An unknown label must raise now, not mid-stream.
        traced, longest = self._traced and self._traced.scorer(chain.decoder), self._probes.shape[2]

        def score(window: NDArray[np.float64]) -> NDArray[np.float64]:
            if traced and window.shape[1] == longest:
                return traced(window)
            return chain.predict_proba(self._source.with_data(window[None]))[0]

        return Contest(chain.decoder.classes_, score)

    def _noise(self, n_times: int) -> Trials:
        """Return two trials that differ in unit, and whose channels differ in gain and offset."""
        rng = np.random.default_rng(0)
        shape = (2, self._source.layout.n_channels, 1)
        data = rng.uniform(0.5, 2, shape) * rng.normal(size=(*shape[:2], n_times))
        return self._source[[0, 0]].with_data((data + rng.normal(size=shape)) * [[[10]], [[1e-5]]])


def _split(chain: Chain, source: Trials) -> tuple[Chain, NDArray[np.float64] | None]:
    """Take out the leading causal filters, and the crops, which only say where a window lies."""
    sections: list[NDArray[np.float64]] = []
    steps: list[Any] = []
    for step in chain.steps:
        if isinstance(step, Crop):
            if spread := [type(s).__name__ for s in steps if isinstance(s, BandPass | Resample)]:
                warnings.warn(
                    f"{spread[0]} comes before Crop, so in fit it read samples beyond the window. "
                    "Live it reads the window alone, and the edges differ. Put Crop first, or "
                    "start the pipeline with BandPass(causal=True).",
                    stacklevel=5,
                )
        elif isinstance(step, BandPass) and step.causal and not steps:
            sfreq = as_trials(source, sfreq=step.sfreq).layout.rate("BandPass")
            sections.append(step.sections(sfreq))
        else:
            steps.append(step)
    return replace(chain, steps=tuple(steps)), np.concatenate(sections) if sections else None
