"""Cutting, shuffling and augmenting whole batches on the device."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from sklas._signal.scaling import restandardize
from sklas._training.examples import Examples

Batch = dict[str, Tensor]
_N_SEGMENTS = 5


@dataclass(frozen=True)
class Sampling:
    """How training windows are drawn. Lengths are in samples.

    Attributes
    ----------
    length, stride : int
        The window, and the step between sliding ones.
    mode : {"random", "sliding", "initial"}
        Where windows start. An epoch has as many random windows as would tile each trial.
    sfreq : float
        The rate in Hz, for each window's onset.
    shortest : int, optional
        If given, each batch has a random length from this one up.
    mask_ratio : float
        The share of each window that is set to zero, in one span.
    recombination : int
        Windows added to an epoch for each subject and class, pieced together from its trials.
    rotate : bool
        Whether to shift most windows round in time, so that a few cannot be learned by heart.
    """

    length: int
    stride: int
    mode: str = "sliding"
    sfreq: float = 1.0
    shortest: int | None = None
    mask_ratio: float = 0.0
    recombination: int = 0
    rotate: bool = False

    def reads_whole(self, examples: Examples) -> bool:
        """Tell whether every batch holds whole trials, unchanged."""
        is_augmented = self.shortest or self.mask_ratio or self.recombination or self.rotate
        return self.length >= examples.n_times and not is_augmented


class Batches:
    """The windows of some examples, in batches of even size.

    A batch is a dict of ``x`` (batch, channels, times), or ``maps`` behind a frozen front end,
    and a value from each of the examples' columns.

    Parameters
    ----------
    examples : Examples
    rows : array-like of int
        The examples to use.
    sampling : Sampling
    batch_size : int
        The most windows in a batch.
    """

    def __init__(
        self, examples: Examples, rows: np.ndarray, sampling: Sampling, batch_size: int
    ) -> None:
        self.examples, self.sampling, self.batch_size = examples, sampling, batch_size
        self.n_trials = len(rows)
        index = torch.from_numpy(rows)
        room = (examples.lengths[index] - sampling.length).clamp(min=0)
        step = sampling.stride if sampling.mode == "sliding" else sampling.length
        counts = torch.ones_like(room) if sampling.mode == "initial" else room // step + 1
        self._n_real = self._n_items = int(counts.sum())
        self._rows, self._counts = index.to(examples.device), counts.to(examples.device)
        self._ends = self._counts.cumsum(0)
        if sampling.recombination:
            self._peers = _Peers(examples, rows)
            self._n_items += sampling.recombination * len(self._peers.sizes)

    def __len__(self) -> int:
        return math.ceil(self._n_items / self.batch_size)

    def __iter__(self) -> Iterator[Batch]:
        """Yield the windows in order."""
        items = torch.arange(self._n_items, device=self.examples.device)
        return map(self._batch, items.split(self.batch_size))

    def shuffled(self, seed: int, rank: int = 0, n_processes: int = 1) -> Iterator[Batch]:
        """Yield one epoch. Processes given the same seed get disjoint shares of each batch."""
        order = torch.randperm(self._n_items, generator=torch.Generator().manual_seed(seed))
        # Even sizes leave no last batch too small to contrast or normalise.
        n_batches = max(1, min(len(self), self._n_items // (2 * n_processes)))
        for items in order.to(self.examples.device).tensor_split(n_batches):
            yield self._batch(items[rank::n_processes])

    def _batch(self, items: Tensor) -> Batch:
        examples, sampling = self.examples, self.sampling
        real = items % self._n_real
        which = torch.searchsorted(self._ends, real, right=True)
        index = self._rows[which]
        if sampling.reads_whole(examples):
            batch = {name: values[index] for name, values in examples.columns.items()}
            return batch | {"maps" if examples.holds_maps else "x": examples.whole(index)}

        donors = None
        if sampling.recombination:
            is_real = (items < self._n_real)[:, None]
            donors = torch.where(is_real, index[:, None], self._peers.draw(items - self._n_real))
            index = donors[:, 0]
        batch = {name: values[index] for name, values in examples.columns.items()}
        length = sampling.length
        if sampling.shortest:
            length = int(torch.randint(min(sampling.shortest, length), length + 1, ()))
        lengths = batch.get("length", torch.full_like(index, examples.n_times))
        room = (lengths - length).clamp(min=0)
        if sampling.mode == "random":
            starts = (torch.rand(len(index), device=room.device) * (room + 1)).long()
        else:
            starts = (real - self._ends[which] + self._counts[which]) * sampling.stride
        starts = starts.minimum(room)

        x = self._cut(index, donors, starts, length)
        if examples.is_ragged:
            # Padding must stay zero, and a trial that has some was standardised as a whole.
            x = torch.where((lengths < length)[:, None, None], x, restandardize(x))
            batch["length"] = lengths.clamp(max=length)
        else:
            x = restandardize(x)
        batch["onset"] = batch["onset"] + starts / sampling.sfreq
        if sampling.rotate:
            x = _rotate(x)
        if sampling.mask_ratio:
            batch["unmasked"], x = x, _mask_span(x, round(sampling.mask_ratio * length))
        return batch | {"x": x}

    def _cut(self, index: Tensor, donors: Tensor | None, starts: Tensor, length: int) -> Tensor:
        if donors is None:
            return self.examples.cut(index, starts, length)
        edges = pairwise(round(k * length / _N_SEGMENTS) for k in range(_N_SEGMENTS + 1))
        pieces = zip(donors.T, edges, strict=True)
        return torch.cat([self.examples.cut(d, starts + a, b - a) for d, (a, b) in pieces], 2)


class _Peers:
    """The trials that share a subject, a class and a layout, and so may swap segments."""

    def __init__(self, examples: Examples, rows: np.ndarray) -> None:
        trials = examples.trials[rows]
        subjects = np.unique(trials.groups, return_inverse=True)[1]
        layouts = trials.per_trial(trials.layouts.index)
        keys = np.stack([subjects, layouts, examples.columns["y"].cpu().numpy()[rows]], 1)
        _, group, sizes = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
        self.members = torch.from_numpy(rows[group.ravel().argsort()]).to(examples.device)
        self.sizes = torch.from_numpy(sizes).to(examples.device)
        self.firsts = self.sizes.cumsum(0) - self.sizes

    def draw(self, numbers: Tensor) -> Tensor:
        """Return a donor for each segment, (len(numbers), segments), taking groups in turn."""
        group = (numbers % len(self.sizes))[:, None]
        chance = torch.rand(len(numbers), _N_SEGMENTS, device=numbers.device)
        return self.members[self.firsts[group] + (chance * self.sizes[group]).long()]


def _rotate(x: Tensor) -> Tensor:
    n_times = x.shape[2]
    chance, share = torch.rand(2, len(x), 1, 1, device=x.device)
    # A quarter stay in place, so a signal that is locked to the stimulus can still be learned.
    samples = torch.arange(n_times, device=x.device) + (share * n_times).long() * (chance > 0.25)
    return x.gather(2, (samples % n_times).expand_as(x))


def _mask_span(x: Tensor, span: int) -> Tensor:
    n_times = x.shape[2]
    first = torch.randint(n_times - span + 1, (len(x), 1, 1), device=x.device)
    offsets = torch.arange(n_times, device=x.device) - first
    return x * ((offsets < 0) | (offsets >= span))
