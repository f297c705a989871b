"""Dense runs of trials, and the layout that the trials of a run share."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Layout:
    """How trials were recorded and cut.

    Attributes
    ----------
    n_channels, n_times : int
        The size of one trial.
    sfreq : float or None
        Sampling rate in Hz.
    ch_names : tuple of str or None
        Channel names, in the order of the data.
    tmin : float
        Time of the first sample after the stimulus, in seconds.
    dataset : str or None
        Name of the dataset.
    positions : tuple or None
        Per channel, ``(x, y, z)`` in metres in the head frame, or None where unknown.
    """

    n_channels: int
    n_times: int
    sfreq: float | None = None
    ch_names: tuple[str, ...] | None = None
    tmin: float = 0.0
    dataset: str | None = None
    positions: tuple[tuple[float, ...] | None, ...] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        if self.sfreq is not None and not 0 < self.sfreq < np.inf:
            raise ValueError(f"sfreq must be a positive rate in Hz, got {self.sfreq!r}.")
        if not np.isfinite(self.tmin):
            raise ValueError(f"tmin must be a time in seconds, got {self.tmin!r}.")
        for name, values in (("ch_names", self.ch_names), ("positions", self.positions)):
            if values is not None and len(values) != self.n_channels:
                raise ValueError(
                    f"{name} has {len(values)} entries, but the data have {self.n_channels} "
                    "channels. The axes must be (trials, channels, times)."
                )
        if self.ch_names is not None and len(set(self.ch_names)) < self.n_channels:
            repeated = [name for name, count in Counter(self.ch_names).items() if count > 1]
            raise ValueError(f"ch_names repeats {repeated}. Give each channel its own name.")

    def rate(self, needed_by: str) -> float:
        """Return the sampling rate in Hz, or explain how to give it."""
        if self.sfreq is None:
            raise ValueError(
                f"{needed_by} needs the sampling rate. Pass sfreq=, or give the data as "
                "Trials(X, sfreq=...) or mne.Epochs."
            )
        return self.sfreq

    def samples(self, seconds: float, name: str) -> int:
        """Convert the duration given as parameter `name` to a number of samples."""
        n_times = round(seconds * self.rate(f"{name}={seconds!r}"))
        if n_times < 1:
            raise ValueError(f"{name}={seconds!r} s is under one sample at {self.sfreq:g} Hz.")
        return n_times

    def duration(self, n_times: int) -> str:
        """Spell out a number of samples for a message."""
        return f"{n_times} samples" + (f" ({n_times / self.sfreq:.3g} s)" if self.sfreq else "")


@dataclass(frozen=True, eq=False)
class Block:
    """Trials of one layout, in memory or in a ``.npy`` file, seen through a selection.

    Selecting channels or times copies nothing, and a file is mapped only while it is read, so a
    corpus of any size holds no memory and no file handles.
    """

    source: NDArray[Any] | Path
    layout: Layout
    channels: tuple[int, ...] | None = None
    first_sample: int = 0

    def read(self, rows: NDArray[np.intp]) -> NDArray[Any]:
        """Return rows as an array (rows, channels, times), which may be a view of the source."""
        on_disk = isinstance(self.source, Path)
        data = np.load(self.source, mmap_mode="r") if isinstance(self.source, Path) else self.source
        data = data[..., self.first_sample : self.first_sample + self.layout.n_times]
        is_run = len(rows) == 1 or (len(rows) > 1 and (np.diff(rows) == 1).all())
        data = data[rows[0] : rows[-1] + 1] if is_run and not on_disk else np.asarray(data[rows])
        return data if self.channels is None else data[:, list(self.channels)]
