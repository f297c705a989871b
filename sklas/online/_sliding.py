"""Decoding a stream that has no cues."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from sklas.online._chain import Chain
from sklas.online._live import Decision, LiveDecoder
from sklas.online._stopping import DynamicStopping


class SlidingDecoder(LiveDecoder):
    """Decode the latest window of a stream at each stride, in fixed memory.

    Leading ``BandPass(causal=True)`` steps filter the stream as it arrives. ``Crop`` only sets the
    window. Every other step runs on each window, as on a trial. A window that holds a gap or a NaN,
    or in which no channel moves, gives no decision.

    Parameters
    ----------
    estimator : estimator or Pipeline
        Fitted, with ``predict_proba``. After refitting it, make a new decoder.
    sfreq : float
        The stream's sampling rate in Hz.
    channels : sequence of str or int, optional
        The stream's channel names, in any order and with any extras; or their number. By default
        the stream has the model's channels in the model's order.
    window : float, optional
        Seconds in a window. By default as many as the estimator reads.
    stride : float, default=0.1
        Seconds between decisions, rounded to whole samples.
    subject, dataset : optional
        Whose stream it is, for steps and models that depend on that.
    max_jitter : float, optional
        Seconds by which the step between two timestamps may be off before it counts as a gap. By
        default half a sample.

    See Also
    --------
    CuedDecoder : For trials that start at a stimulus.

    Examples
    --------
    >>> import numpy as np
    >>> from sklas import FBCCA
    >>> signal = np.sin(2 * np.pi * 11 * np.arange(512) / 256)[None]
    >>> clf = FBCCA({"A": 9.25, "B": 11.0}, sfreq=256).fit(signal[None])
    >>> live = SlidingDecoder(clf, sfreq=256, window=1.0, stride=0.5)
    >>> [decision.label for decision in live.push(signal)]
    ['B', 'B', 'B']
    """

    def __init__(
        self,
        estimator: Any,
        *,
        sfreq: float,
        channels: Sequence[str] | int | None = None,
        window: float | None = None,
        stride: float = 0.1,
        subject: Any = None,
        dataset: str | None = None,
        max_jitter: float | None = None,
    ) -> None:
        chain = Chain.of(estimator)
        super().__init__(chain, sfreq, channels, subject, dataset, max_jitter)
        decoder = chain.decoder
        if isinstance(decoder, DynamicStopping) or getattr(decoder, "is_time_locked", False):
            raise ValueError(
                f"This {type(decoder).__name__} counts time from the stimulus, which a sliding "
                "window does not know. Use CuedDecoder, and call start_trial at each stimulus."
            )
        self._check_seconds(window=window, stride=stride)
        self._length = self._model.samples(self._model.duration(window, "window"), "window")
        self._stride = self._model.samples(stride, "stride")
        self._next_stop = self._length
        self._open(self._length, history=self._length)
        self.set_candidates(None)

    def set_candidates(self, candidates: Any) -> None:
        """Let these labels compete from the next decision on; with None, the estimator's own."""
        self._contest = self._model.contest(candidates)

    def _due(self) -> Iterator[Decision]:
        buffer, (classes, score) = self._buffer, self._contest
        while (stop := self._next_stop) <= buffer.count:
            self._next_stop += self._stride
            if (window := buffer.window(stop - self._length, stop)) is not None:
                probabilities = score(window)
                label = classes.item(probabilities.argmax())
                duration = self._length / self._model.sfreq
                yield Decision(label, probabilities, classes, buffer.time_of(stop - 1), duration)
