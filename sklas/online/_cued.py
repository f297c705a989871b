"""Decoding trials that start at a stimulus, as they grow."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from sklas.online._chain import Chain
from sklas.online._live import Decision, LiveDecoder
from sklas.online._looks import look_times
from sklas.online._model import Contest
from sklas.online._stopping import DynamicStopping

# How late, in seconds, a marker may arrive after its trial has ended.
_LATEST_MARKER = 2.0


class CuedDecoder(LiveDecoder):
    """Decode each trial from its stimulus on, reading more of it at each stride, in fixed memory.

    Each trial ends in exactly one :class:`Decision` with ``is_final``. An ordinary estimator
    chooses at `max_time`. :class:`DynamicStopping` chooses as soon as it is sure enough, or
    abstains. A trial with a gap or a NaN in it ends in an abstention. Pipelines are treated as in
    :class:`SlidingDecoder`.

    Parameters
    ----------
    estimator : estimator or Pipeline
        Fitted, with ``predict_proba``. After refitting it, make a new decoder.
    sfreq : float
        The stream's sampling rate in Hz.
    channels : sequence of str or int, optional
        The stream's channel names, in any order and with any extras; or their number. By default
        the stream has the model's channels in the model's order.
    min_time, max_time, stride : float, optional
        Seconds of signal at the first look and the last, and between looks. By default the least
        that the estimator accepts; its ``decision_time``, or else one of its windows; and 0.1.
        :class:`DynamicStopping` brings its own.
    tmin : float, optional
        Seconds from the stimulus to a trial's first sample. By default as in ``fit``, which is 0
        for arrays.
    subject, dataset : optional
        Whose stream it is, for steps and models that depend on that.
    max_jitter : float, optional
        Seconds by which the step between two timestamps may be off before it counts as a gap. By
        default half a sample.

    Examples
    --------
    >>> import numpy as np
    >>> from sklas import FBCCA
    >>> signal = np.sin(2 * np.pi * 11 * np.arange(256) / 256)[None]
    >>> clf = FBCCA({"A": 9.25, "B": 11.0}, sfreq=256).fit(signal[None])
    >>> live = CuedDecoder(clf, sfreq=256, stride=0.5)
    >>> live.start_trial()
    >>> [(decision.duration, decision.label) for decision in live.push(signal)]
    [(0.5, None), (1.0, 'B')]
    """

    def __init__(
        self,
        estimator: Any,
        *,
        sfreq: float,
        channels: Sequence[str] | int | None = None,
        min_time: float | None = None,
        max_time: float | None = None,
        stride: float | None = None,
        tmin: float | None = None,
        subject: Any = None,
        dataset: str | None = None,
        max_jitter: float | None = None,
    ) -> None:
        self._check_seconds(min_time=min_time, max_time=max_time, stride=stride)
        chain = Chain.of(estimator)
        self._stopping = chain.decoder if isinstance(chain.decoder, DynamicStopping) else None
        if self._stopping is not None:
            if min_time or max_time or stride:
                raise ValueError(
                    "The threshold of DynamicStopping holds for the times that it was fitted with. "
                    "Set min_time, decision_time and stride there."
                )
            times = self._stopping.times_
            chain = Chain.of(*chain.steps, self._stopping.estimator_)
        super().__init__(chain, sfreq, channels, subject, dataset, max_jitter)
        model = self._model
        if self._stopping is None:
            times = look_times(
                lambda seconds: model.try_out(model.samples(seconds, "A look")),
                min_time,
                model.duration(max_time, "max_time"),
                stride or 0.1,
            )
        self._lengths = sorted({model.samples(seconds, "A look") for seconds in times})
        self._tmin = model.tmin if tmin is None else _finite_time(tmin, "tmin")
        is_moved = model.tmin and abs(self._tmin - model.tmin) > 0.5 / sfreq
        if is_moved and getattr(chain.decoder, "is_time_locked", False):
            raise ValueError(
                f"This model reads trials from {model.tmin:g} s after the stimulus, not from "
                f"tmin={tmin!r}. Leave it out; if markers lead the stimulus, correct each onset."
            )
        slack = model.samples(_LATEST_MARKER + max(0, -self._tmin), "tmin")
        self._open(self._lengths[-1], history=self._lengths[-1] + slack)
        self._usual = model.contest(self._stopping and self._stopping.candidates)
        self._trials: deque[_Trial] = deque()

    def start_trial(self, onset: float | None = None, *, candidates: Any = None) -> None:
        """Announce a stimulus. A trial that is still open at `onset` ends in an abstention.

        Parameters
        ----------
        onset : float, optional
            Seconds on the stream's clock, ahead of the samples or up to 2 s behind the trial's
            end. By default the stimulus falls on the next sample pushed.
        candidates : list, optional
            The labels that compete in this trial; by default the estimator's own.
        """
        onset = math.inf if onset is None else _finite_time(onset, "onset")
        contest = self._usual if candidates is None else self._model.contest(candidates)
        threshold = self._stopping and self._stopping.with_candidates(contest.classes).threshold_
        self._trials.append(_Trial(onset, self._buffer.count, contest, threshold))

    def _due(self) -> Iterator[Decision]:
        for trial in self._trials:
            if trial.onset == math.inf and trial.announced_at < self._buffer.count:
                trial.onset = self._buffer.chunk_start
        while self._trials and (decision := self._look(self._trials[0])):
            if decision.is_final:
                self._trials.popleft()
            yield decision

    def _look(self, trial: _Trial) -> Decision | None:
        """Return the trial's next decision, or None if that needs more samples."""
        buffer, sfreq = self._buffer, self._model.sfreq
        onset = trial.onset
        following = self._trials[1].onset if len(self._trials) > 1 else math.inf
        deadline = following - 0.5 / sfreq
        classes, score = trial.contest
        read = self._lengths[trial.n_looks - 1] if trial.n_looks else 0
        abstention = Decision(None, None, classes, buffer.now, read / sfreq, True, onset)

        if trial.start is None:
            trial.start = buffer.sample_at(onset + self._tmin)
        length = self._lengths[trial.n_looks]
        if trial.start is None or (stop := trial.start + length) > buffer.count:
            is_lost = trial.start is not None and trial.start < buffer.first
            return abstention if is_lost or buffer.now >= deadline else None
        window = buffer.window(trial.start, stop)
        if window is None or (time := buffer.time_of(stop - 1)) >= deadline:
            return abstention

        probabilities = score(window)
        trial.n_looks += 1
        is_last = trial.n_looks == len(self._lengths)
        chooses = is_last if trial.threshold is None else probabilities.max() >= trial.threshold
        label = classes.item(probabilities.argmax()) if chooses else None
        is_final = bool(chooses or is_last)
        return Decision(label, probabilities, classes, time, length / sfreq, is_final, onset)


@dataclass
class _Trial:
    """An open trial. If no onset was given, it is infinite until the next sample has come."""

    onset: float
    announced_at: int
    contest: Contest
    threshold: float | None
    start: int | None = None
    n_looks: int = 0


def _finite_time(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a time in seconds, got {value!r}.")
    return float(value)
