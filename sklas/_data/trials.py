"""The container that carries recordings, and what is known about them, through scikit-learn."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from sklas._data import store
from sklas._data.block import Block, Layout
from sklas._data.coercion import known_positions, signal_array, subject_ids
from sklas._data.epochs import read_epochs
from sklas._data.selection import select_channels, select_times, three_keys

Indices = NDArray[np.intp]


class Trials:
    """Trials with their sampling rate, channel names, subjects and dataset.

    It indexes like an array of shape (trials, channels, times), so it passes through
    cross-validation, pipelines and searches with its labels attached. Indexing copies no signal.
    After :meth:`concat`, trials may differ in montage, rate and length.

    Parameters
    ----------
    data : array-like of shape (n_trials, n_channels, n_times)
        The signal, in any unit. It is never modified.
    sfreq : float, optional
        Sampling rate in Hz.
    ch_names : sequence of str, optional
        Channel names. With names, estimators find their channels in any order.
    subjects : array-like of shape (n_trials,), or one id, optional
        Who each trial came from. A subject is a (dataset, id) pair.
    dataset : str, optional
        Name of the dataset.
    tmin : float, default=0.0
        Time of the first sample after the stimulus, in seconds.
    positions : array-like of shape (n_channels, 3), optional
        Electrode positions in metres in MNE's head frame, NaN where unknown.

    Examples
    --------
    >>> import numpy as np
    >>> X = Trials(np.zeros((4, 2, 250)), sfreq=250, ch_names=["C3", "C4"], subjects=[1, 1, 2, 2])
    >>> X[X.subjects == 2, :, 125:]
    <Trials: 2 trials, 2 channels × 125 samples at 250 Hz>
    """

    _blocks: Sequence[Block]
    _block_of: Indices
    _row_of: Indices
    _subjects: NDArray[np.object_]

    def __init__(
        self,
        data: ArrayLike,
        *,
        sfreq: float | None = None,
        ch_names: Sequence[str] | None = None,
        subjects: Any = None,
        dataset: str | None = None,
        tmin: float = 0.0,
        positions: ArrayLike | None = None,
    ) -> None:
        array = signal_array(data)
        layout = Layout(
            n_channels=array.shape[1],
            n_times=array.shape[2],
            sfreq=None if sfreq is None else float(sfreq),
            ch_names=None if ch_names is None else tuple(map(str, ch_names)),
            tmin=float(tmin),
            dataset=None if dataset is None else str(dataset),
            positions=None if positions is None else known_positions(positions),
        )
        self._blocks = [Block(array, layout)]
        self._block_of = np.zeros(len(array), dtype=np.intp)
        self._row_of = np.arange(len(array))
        self._subjects = subject_ids(subjects, len(array))

    @classmethod
    def from_epochs(
        cls, epochs: Any, *, subjects: Any = None, dataset: str | None = None
    ) -> Trials:
        """Take the good data channels of ``mne.Epochs``.

        Trigger, EOG and other auxiliary channels are left out, because they can reveal the label.

        Parameters
        ----------
        epochs : mne.Epochs
            The recordings.
        subjects : array-like of shape (n_trials,), or one id, optional
            By default the ``subject`` column of ``epochs.metadata``, if there is one.
        dataset : str, optional
            Name of the dataset.
        """
        data, details = read_epochs(epochs)
        if subjects is not None:
            details["subjects"] = subjects
        return cls(data, dataset=dataset, **details)

    @classmethod
    def concat(cls, parts: Iterable[Trials]) -> Trials:
        """Join trials end to end without copying. Montage, rate and length may differ."""
        parts = list(parts)
        if not parts or not all(isinstance(part, Trials) for part in parts):
            raise ValueError("concat takes a list of one or more Trials; wrap arrays in Trials().")
        numbers: dict[Block, int] = {}
        block_of = []
        for part in parts:
            renumbered = [numbers.setdefault(block, len(numbers)) for block in part._blocks]
            block_of.append(np.array(renumbered, dtype=np.intp)[part._block_of])
        return cls._assemble(
            list(numbers),
            np.concatenate(block_of),
            np.concatenate([part._row_of for part in parts]),
            np.concatenate([part._subjects for part in parts]),
        )

    @classmethod
    def open(cls, folder: str | Path) -> Trials:
        """Open the trials that :meth:`append_to` wrote. They stay on disk, memory-mapped."""
        return cls.concat(
            cls._assemble([block], np.zeros(len(ids), np.intp), np.arange(len(ids)), ids)
            for block, ids in store.read_blocks(Path(folder))
        )

    def append_to(self, folder: str | Path, *, dtype: DTypeLike | None = None) -> None:
        """Add these trials to a corpus on disk, which is created if need be.

        Parameters
        ----------
        folder : path
            The corpus. A crash leaves what was appended before intact.
        dtype : dtype, optional
            How to store samples, such as ``"float16"``. By default, as they are.
        """
        runs = np.split(np.arange(len(self)), np.flatnonzero(np.diff(self._layout_codes())) + 1)
        parts = (self[run] for run in runs if len(run))
        blocks = ((np.asarray(part), part.layout, part._subjects) for part in parts)
        store.append_blocks(Path(folder), blocks, dtype)

    @property
    def layouts(self) -> list[Layout]:
        """The distinct layouts of these trials."""
        return list(dict.fromkeys(block.layout for block in self._blocks))

    @property
    def layout(self) -> Layout:
        """Montage, rate and length, which all trials must share. Datasets may differ."""
        first, *others = self.layouts
        for name in ("n_channels", "ch_names", "sfreq", "n_times", "tmin") if others else ():
            self._shared(name)
        return first

    @property
    def sfreq(self) -> float | None:
        """Sampling rate in Hz."""
        return self._shared("sfreq")

    @property
    def ch_names(self) -> list[str] | None:
        """Channel names."""
        names = self._shared("ch_names")
        return None if names is None else list(names)

    @property
    def tmin(self) -> float:
        """Time of the first sample after the stimulus, in seconds."""
        return self._shared("tmin")

    @property
    def dataset(self) -> str | None:
        """Name of the dataset."""
        return self._shared("dataset")

    @property
    def datasets(self) -> NDArray[np.object_]:
        """The dataset of each trial, of shape (n_trials,)."""
        return self.per_trial(lambda layout: layout.dataset, object)

    @property
    def subjects(self) -> NDArray[Any] | None:
        """The subject id of each trial, of shape (n_trials,), or None if none is known."""
        ids = self._subjects.tolist()
        kinds = set(map(type, ids))
        if kinds == {type(None)}:
            return None
        return np.array(ids, dtype=None if len(kinds) == 1 else object)

    @property
    def groups(self) -> NDArray[np.str_]:
        """``"dataset/id"`` for each trial: subjects that stay distinct across datasets."""
        pairs = zip(self.datasets, self._subjects, strict=True)
        names = [("" if d is None else f"{d}/") + ("" if s is None else str(s)) for d, s in pairs]
        return np.array(names, str)

    @property
    def has_subject(self) -> NDArray[np.bool_]:
        """Whether each trial's subject is known, of shape (n_trials,)."""
        return np.array([subject is not None for subject in self._subjects], dtype=bool)

    @property
    def on_disk(self) -> bool:
        """Whether any trial is read from a file."""
        return any(isinstance(block.source, Path) for block in self._blocks)

    @property
    def shape(self) -> tuple[int, ...]:
        """(n_trials, n_channels, n_times), or just (n_trials,) if trials differ in size."""
        sizes = {(layout.n_channels, layout.n_times) for layout in self.layouts}
        return (len(self), *sizes.pop()) if len(sizes) == 1 else (len(self),)

    @property
    def ndim(self) -> int:
        """The length of :attr:`shape`."""
        return len(self.shape)

    def per_trial(
        self, read: Callable[[Layout], Any], dtype: DTypeLike | None = None
    ) -> NDArray[Any]:
        """Return ``read(layout)`` for each trial, as an array of shape (n_trials,)."""
        return np.array([read(block.layout) for block in self._blocks], dtype)[self._block_of]

    def by_layout(self) -> Iterator[tuple[Indices, Trials]]:
        """Yield the positions, and the trials, of each layout in turn."""
        if len(self.layouts) == 1:
            yield np.arange(len(self)), self
            return
        codes = self._layout_codes()
        for code in np.unique(codes):
            positions = np.flatnonzero(codes == code)
            yield positions, self[positions]

    def map(self, transform: Callable[[Trials], Trials]) -> Trials:
        """Apply `transform` to each layout's trials, and keep the order of the trials."""
        return Trials.gather((at, transform(part)) for at, part in self.by_layout())

    @classmethod
    def gather(cls, parts: Iterable[tuple[Indices, Trials]]) -> Trials:
        """Put trials back in order, from pairs of their positions and themselves."""
        positions, trials = zip(*parts, strict=True)
        if len(trials) == 1:
            return trials[0]
        return cls.concat(trials)[np.argsort(np.concatenate(positions))]

    def with_data(self, data: ArrayLike, **changes: Any) -> Trials:
        """Return new samples under these trials' labels, with `changes` to the layout."""
        array = signal_array(data)
        if len(array) != len(self):
            raise ValueError(f"data holds {len(array)} trials, but there are {len(self)} here.")
        size = {"n_channels": array.shape[1], "n_times": array.shape[2]}
        blocks = [Block(array, replace(b.layout, **size, **changes)) for b in self._blocks]
        return self._assemble(blocks, self._block_of, np.arange(len(self)), self._subjects)

    def with_layout(self, **changes: Any) -> Trials:
        """Return the same samples with another ``sfreq``, ``tmin`` or ``dataset``."""
        blocks = [replace(b, layout=replace(b.layout, **changes)) for b in self._blocks]
        return self._assemble(blocks, self._block_of, self._row_of, self._subjects)

    def with_subjects(self, subjects: Any) -> Trials:
        """Return the same samples with these subject ids: one for each trial, or one for all."""
        ids = subject_ids(subjects, len(self))
        return self._assemble(self._blocks, self._block_of, self._row_of, ids)

    def __len__(self) -> int:
        return len(self._row_of)

    def __getitem__(self, key: Any) -> Trials:
        """Select trials, channels (by position or name) and a span of samples. No axis is lost."""
        rows, channels, times = three_keys(key)
        if isinstance(rows, int | np.integer):
            rows = [rows]
        block_of = self._block_of[rows]
        blocks = self._blocks
        if len(blocks) > 1 and len(block_of):
            used, block_of = np.unique(block_of, return_inverse=True)
            blocks = [blocks[number] for number in used]
        blocks = [select_times(select_channels(block, channels), times) for block in blocks]
        return self._assemble(blocks, block_of, self._row_of[rows], self._subjects[rows])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if len(self._blocks) == 1:
            return np.array(self._blocks[0].read(self._row_of), dtype=dtype, copy=copy or None)
        for name in ("n_channels", "ch_names", "sfreq", "n_times"):
            self._shared(name)
        order = np.argsort(self._block_of, kind="stable")
        runs = np.split(order, np.cumsum(np.bincount(self._block_of, minlength=len(self._blocks))))
        parts = [
            block.read(self._row_of[at]) for block, at in zip(self._blocks, runs, strict=False)
        ]
        data = np.empty(self.shape, dtype or np.result_type(*{part.dtype for part in parts}))
        for at, part in zip(runs, parts, strict=False):
            data[at] = part
        return data

    def __repr__(self) -> str:
        layout, *others = self.layouts
        if others:
            return f"<Trials: {len(self)} trials in {len(others) + 1} layouts>"
        rate = f" at {layout.sfreq:g} Hz" if layout.sfreq else ""
        size = f"{layout.n_channels} channels × {layout.n_times} samples"
        return f"<Trials: {len(self)} trials, {size}{rate}>"

    @classmethod
    def _assemble(
        cls, blocks: Sequence[Block], block_of: Indices, row_of: Indices, subjects: NDArray[Any]
    ) -> Trials:
        trials = cls.__new__(cls)
        trials._blocks, trials._block_of, trials._row_of = blocks, block_of, row_of
        trials._subjects = subjects
        return trials

    def _layout_codes(self) -> NDArray[Any]:
        codes = {layout: code for code, layout in enumerate(self.layouts)}
        return self.per_trial(codes.__getitem__)

    def _shared(self, name: str) -> Any:
        values = list(dict.fromkeys(getattr(block.layout, name) for block in self._blocks))
        if len(values) > 1:
            raise ValueError(
                f"These trials differ in {name}: {values[0]} and {values[1]}. Make them alike "
                "with Resample, Crop or UnifyMontage from sklas.preprocessing."
            )
        return values[0]
