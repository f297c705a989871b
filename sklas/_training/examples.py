"""Trials as tensors that batches can be cut from."""

from __future__ import annotations

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from sklas._data.checks import chunks
from sklas._data.trials import Trials

# On a CPU, larger data are read again for each batch, so that a fit never doubles them.
CPU_BUDGET_BYTES = 2**27


class Examples:
    """Trials, padded with zeros to one size, and values that travel with each.

    Data that fit stay on the device. Larger ones, and those on disk, are read batch by batch.

    Parameters
    ----------
    trials : Trials
        The recordings.
    read : callable
        Turns trials of one layout into a tensor of shape (trials, channels, times) on the device.
    columns : dict of Tensor
        Values of shape (n_trials, ...), such as ``y``. If lengths differ, ``length`` is
        added, in samples.
    budget : int
        The most bytes to keep on a CPU.
    """

    def __init__(
        self,
        trials: Trials,
        read: Callable[[Trials], Tensor],
        columns: dict[str, Tensor],
        budget: int = CPU_BUDGET_BYTES,
    ) -> None:
        self.trials, self._read = trials, read
        self.lengths = torch.empty(len(trials), dtype=torch.long)
        self.n_channels = 0
        for positions, part in trials.by_layout():
            example = read(part[0])
            self.lengths[positions] = example.shape[2]
            self.n_channels = max(self.n_channels, example.shape[1])
        self.n_times = int(self.lengths.max())
        self.device, self._dtype = example.device, example.dtype
        self.is_ragged = bool(self.lengths.min() < self.n_times)
        columns = columns | {"length": self.lengths} if self.is_ragged else columns
        self.columns = {name: values.to(self.device) for name, values in columns.items()}
        if self.device.type == "cuda":
            budget = torch.cuda.mem_get_info(self.device)[0] // 2
        size = len(trials) * self.n_channels * self.n_times * example.element_size()
        self._held = self._load(trials) if size <= budget and not trials.on_disk else None
        self.holds_maps = False

    def __len__(self) -> int:
        return len(self.trials)

    def whole(self, index: Tensor) -> Tensor:
        """Return whole trials, of shape (len(index), channels, times)."""
        if self._held is None:
            return self._load(self.trials[index.cpu().numpy()])
        return self._held.index_select(0, index)

    def cut(self, index: Tensor, starts: Tensor, length: int) -> Tensor:
        """Return a window of each trial, of shape (len(index), channels, length)."""
        held = self._held
        if held is None:
            held, index = self.whole(index), torch.arange(len(index), device=self.device)
        return held.unfold(2, length, 1)[index, :, starts]

    def with_maps(self, maps: Tensor) -> Examples:
        """Return these examples with a frozen front end's output in place of the signal."""
        examples = copy.copy(self)
        examples._held, examples.holds_maps = maps, True
        return examples

    def _load(self, trials: Trials) -> Tensor:
        shape = (len(trials), self.n_channels, self.n_times)
        loaded = torch.empty(shape, dtype=self._dtype, device=self.device)
        for positions, part in chunks(trials):
            x = self._read(part)
            if x.shape[1:] != shape[1:]:
                x = F.pad(x, (0, self.n_times - x.shape[2], 0, self.n_channels - x.shape[1]))
            loaded.index_copy_(0, torch.from_numpy(np.asarray(positions)).to(self.device), x)
        return loaded
