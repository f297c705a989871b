"""The latest unbroken stretch of a stream, filtered as it arrives."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import signal

# A chunk is taken in pieces of at most this many samples, so its size does not set the memory.
_PIECE = 1024
_MANY_GAPS = 20


class StreamBuffer:
    """Keeps recent samples in fixed memory. A gap or a NaN empties it and restarts the filter.

    Samples are numbered from the start of the stream.

    Parameters
    ----------
    n_channels : int
        Channels in a chunk.
    sfreq : float
        Sampling rate in Hz.
    history : int
        Samples kept from before the latest piece.
    sections : ndarray of shape (n_sections, 6) or None
        The causal filter.
    max_jitter : float
        Seconds by which the step between two timestamps may be off before it counts as a gap.

    Attributes
    ----------
    first, count : int
        The oldest sample held, and the number received.
    chunk_start, now : float
        The times of the latest chunk's first sample and of the latest sample, in seconds.
    """

    def __init__(
        self,
        n_channels: int,
        sfreq: float,
        history: int,
        sections: NDArray[np.float64] | None,
        max_jitter: float,
    ) -> None:
        self.first = self.count = 0
        self.chunk_start = self.now = -np.inf
        self._period, self._history, self._max_jitter = 1 / sfreq, history, max_jitter
        self._sections = sections
        self._state: NDArray[np.float64] | None = None
        self._is_stamped: bool | None = None
        capacity = 2 * history + _PIECE
        self._samples = np.empty((n_channels, capacity))
        self._times, self._raw_power = np.empty((2, capacity))
        self._offset = self._n_gaps = 0

    def extend(
        self, chunk: NDArray[np.float64], timestamps: NDArray[np.float64] | None
    ) -> Iterator[None]:
        """Take in a chunk of shape (n_channels, n_times), pausing after each unbroken piece."""
        size = chunk.shape[1]
        times = self._times_of(size, timestamps)
        self.chunk_start = float(times[0])
        power = np.einsum("ct,ct->t", chunk, chunk)
        is_finite = np.isfinite(power)
        edges = {*range(0, size, _PIECE), size}
        if np.count_nonzero(is_finite) < size:
            edges.update((np.flatnonzero(np.diff(is_finite)) + 1).tolist())
        gaps = set() if timestamps is None else self._gaps(timestamps)
        for start, stop in pairwise(sorted(edges | gaps)):
            if start in gaps or not is_finite[start]:
                self.forget()
            if is_finite[start]:
                span = slice(start, stop)
                self._store(self._filter(chunk[:, span]), times[span], power[span])
            else:
                self.first += stop - start
            self.count += stop - start
            self.now = float(times[stop - 1])
            yield

    def forget(self) -> None:
        """Break the stream here: nothing that came before is joined to what comes next."""
        self.first, self._state = self.count, None

    def window(self, start: int, stop: int) -> NDArray[np.float64] | None:
        """Return a view of these samples, or None if some are lost or the amplifier stood still."""
        if start < self.first:
            return None
        span = slice(start - self._offset, stop - self._offset)
        power = self._raw_power[span]
        if power[0] == power[-1] and power.min() == power.max():
            return None
        return self._samples[:, span]

    def time_of(self, sample: int) -> float:
        """Return the time in seconds of a sample that is held."""
        return float(self._times[sample - self._offset])

    def sample_at(self, time: float) -> int | None:
        """Return the sample nearest to `time`: None if it is yet to come, and -1 if it is lost."""
        earliest = time - self._period / 2
        if self.now < earliest:
            return None
        if self.first == self.count or self.time_of(self.first) >= earliest + self._period:
            return -1
        held = self._times[self.first - self._offset : self.count - self._offset]
        return self.first + int(np.argmax(held >= earliest))

    def _times_of(self, size: int, timestamps: NDArray[np.float64] | None) -> NDArray[Any]:
        if self._is_stamped is None:
            self._is_stamped = timestamps is not None
        if self._is_stamped != (timestamps is not None):
            raise ValueError("Some chunks came with timestamps and some without. Give all or none.")
        if timestamps is None:
            return np.arange(self.count, self.count + size) * self._period
        return timestamps

    def _gaps(self, timestamps: NDArray[np.float64]) -> set[int]:
        """Return the positions of the samples that do not follow on from the one before."""
        steps = timestamps - np.concatenate([[self.now], timestamps[:-1]])
        gaps = (abs(steps - self._period) > self._max_jitter).nonzero()[0]
        earlier, self._n_gaps = self._n_gaps, self._n_gaps + len(gaps)
        spacing = (self.count + len(steps)) / max(self._n_gaps, 1)
        if earlier < _MANY_GAPS <= self._n_gaps and spacing < self._history:
            warnings.warn(
                f"The timestamps show a gap every {spacing:.0f} samples, so few windows are whole. "
                "Check that they are in seconds and that sfreq is right, or raise max_jitter.",
                stacklevel=5,
            )
        return set(gaps.tolist())

    def _filter(self, piece: NDArray[np.float64]) -> NDArray[np.float64]:
        if self._sections is None:
            return piece
        if self._state is None:
            self._state = signal.sosfilt_zi(self._sections)[:, None] * piece[:, :1]
        filtered, self._state = signal.sosfilt(self._sections, piece, zi=self._state)
        return filtered

    def _store(self, piece: NDArray[Any], times: NDArray[Any], power: NDArray[Any]) -> None:
        self.first = max(self.first, self.count - self._history)
        if self.count - self._offset + len(times) > len(self._times):
            kept = slice(self.first - self._offset, self.count - self._offset)
            for held in (self._samples, self._times, self._raw_power):
                held[..., : self.count - self.first] = held[..., kept]
            self._offset = self.first
        at = slice(self.count - self._offset, self.count - self._offset + len(times))
        self._samples[:, at], self._times[at], self._raw_power[at] = piece, times, power
