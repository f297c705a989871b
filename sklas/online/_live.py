"""What the live decoders share: they take chunks and return decisions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils._param_validation import validate_parameter_constraints
from sklearn.utils.validation import check_is_fitted

from sklas._constraints import POSITIVE
from sklas._data.trials import Trials
from sklas.online._buffer import StreamBuffer
from sklas.online._chain import Chain
from sklas.online._model import StreamModel


class Decision(NamedTuple):
    """What a live decoder makes of one window.

    Attributes
    ----------
    label : label or None
        The choice. None while a trial goes on, and when it ends in an abstention.
    probabilities : ndarray of shape (n_candidates,) or None
        None when a trial ends because its signal was lost or the next one began.
    classes : ndarray of shape (n_candidates,)
        The candidates, sorted.
    time : float
        When the latest sample read was taken, in seconds on the stream's clock.
    duration : float
        Seconds of signal read.
    is_final : bool
        Whether this ends its trial. A sliding window is a trial of its own.
    onset : float or None
        The stimulus of a cued trial, in seconds on the stream's clock.
    """

    label: Any
    probabilities: NDArray[np.float64] | None
    classes: NDArray[Any]
    time: float
    duration: float
    is_final: bool = True
    onset: float | None = None


class LiveDecoder:
    """Checks chunks and passes them to the buffer. A subclass says which windows are due."""

    def __init__(
        self,
        chain: Chain,
        sfreq: float,
        channels: Sequence[str] | int | None,
        subject: Any,
        dataset: str | None,
        max_jitter: float | None,
    ) -> None:
        check_is_fitted(chain.decoder)
        self._check_seconds(max_jitter=max_jitter)
        validate_parameter_constraints(
            {"sfreq": [POSITIVE], "channels": [Integral, "array-like", None]},
            {"sfreq": sfreq, "channels": channels},
            type(self).__name__,
        )
        whose = Trials(np.zeros((1, 1, 1)), sfreq=sfreq, subjects=subject, dataset=dataset)
        source = _with_channels(whose, channels, chain)
        self._n_channels = source.layout.n_channels
        self._model = StreamModel(chain, source)
        self._max_jitter = max_jitter or 0.5 / sfreq

    def push(self, chunk: ArrayLike, timestamps: ArrayLike | None = None) -> list[Decision]:
        """Take the next samples, and return the decisions that they complete, oldest first.

        Parameters
        ----------
        chunk : array-like of shape (n_channels, n_times)
            Any number of samples, or none. NaN marks a bad sample.
        timestamps : array-like of shape (n_times,), optional
            The time of each sample in seconds. They reveal gaps. Without them the stream is taken
            to be unbroken, and its clock starts at 0.
        """
        chunk, timestamps = self._check_chunk(chunk, timestamps)
        if not chunk.shape[1]:
            return list(self._due())  # A marker may have come after its samples.
        try:
            pieces = self._buffer.extend(chunk[self._model.picks], timestamps)
            return [decision for _ in pieces for decision in self._due()]
        except BaseException:
            self._buffer.forget()  # The rest of the chunk is lost, which is a gap.
            raise

    def _due(self) -> Iterator[Decision]:
        """Yield the decisions that the buffer now allows."""
        raise NotImplementedError

    def _open(self, longest: int, history: int) -> None:
        """Get ready for windows of up to `longest` samples, keeping `history` samples."""
        model = self._model
        model.prepare(longest)
        n_used = len(np.arange(self._n_channels)[model.picks])
        self._buffer = StreamBuffer(n_used, model.sfreq, history, model.sections, self._max_jitter)

    def _check_seconds(self, **values: float | None) -> None:
        constraints = {name: [POSITIVE, None] for name in values}
        validate_parameter_constraints(constraints, values, type(self).__name__)

    def _check_chunk(self, chunk: Any, timestamps: Any) -> tuple[NDArray[Any], NDArray[Any] | None]:
        if np.ma.isMaskedArray(chunk):
            chunk = np.ma.filled(chunk.astype(float), np.nan)
        chunk = np.asarray(chunk)
        if chunk.ndim != 2 or len(chunk) != self._n_channels or chunk.dtype.kind not in "fiu":
            raise ValueError(
                f"A chunk must be real numbers of shape ({self._n_channels} channels, times), got "
                f"{chunk.dtype} of shape {chunk.shape}. Transpose what an LSL inlet returns; if "
                "the stream has other channels than the model, name them with channels=."
            )
        if timestamps is not None:
            timestamps = np.asarray(timestamps, dtype=float)
            if timestamps.shape != chunk.shape[1:] or not np.isfinite(timestamps).all():
                raise ValueError(
                    f"timestamps must be one finite time for each of the {chunk.shape[1]} samples, "
                    f"got the shape {timestamps.shape}. Give them in seconds."
                )
        return chunk.astype(float, copy=False), timestamps


def _with_channels(whose: Trials, channels: Any, chain: Chain) -> Trials:
    """Give a trial the stream's channels. Unnamed ones are those of ``fit``, if they can be."""
    fitted, names, positions = chain.input_layout(whose), None, None
    if channels is not None and not isinstance(channels, Integral):
        channels, names = len(channels), tuple(map(str, channels))
    elif fitted and channels in (None, fitted.n_channels):
        channels, names = fitted.n_channels, fitted.ch_names if chain.reads_trials else None
    elif channels is None:
        raise ValueError("This estimator does not know its channels. Pass channels=.")
    if names and fitted and fitted.ch_names and fitted.positions:
        positions = tuple(map(dict(zip(fitted.ch_names, fitted.positions, strict=True)).get, names))
    return whose.with_data(np.zeros((1, channels, 1)), ch_names=names, positions=positions)
