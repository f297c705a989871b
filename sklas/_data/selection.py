"""Indexing the channels and times of a block, without copying its signal."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from sklas._data.block import Block


def three_keys(key: Any) -> list[Any]:
    """Spell out an index as one key each for trials, channels and times."""
    keys = list(key) if isinstance(key, tuple) else [key]
    at = next((i for i, each in enumerate(keys) if each is Ellipsis), len(keys))
    before, after = keys[:at], keys[at + 1 :]
    if len(before) + len(after) > 3:
        raise IndexError("Trials has three axes: trials, channels and times.")
    return before + [slice(None)] * (3 - len(before) - len(after)) + after


def select_channels(block: Block, key: Any) -> Block:
    """Keep the channels that a slice, a mask, positions or names select."""
    if isinstance(key, slice) and key == slice(None):
        return block
    layout = block.layout
    if not isinstance(key, slice):
        key = np.atleast_1d(key)
        if key.dtype.kind in "UO":
            names = layout.ch_names or ()
            if missing := [name for name in key.tolist() if name not in names]:
                raise ValueError(f"No channel is named {missing}. The names are {list(names)}.")
            key = [names.index(name) for name in key]
    picks = np.arange(layout.n_channels)[key].tolist()

    def pick(values: Any) -> Any:
        return None if values is None else tuple(values[i] for i in picks)

    layout = replace(
        layout,
        n_channels=len(picks),
        ch_names=pick(layout.ch_names),
        positions=pick(layout.positions),
    )
    return replace(block, layout=layout, channels=pick(block.channels) or tuple(picks))


def select_times(block: Block, key: Any) -> Block:
    """Keep a slice of the samples, and move ``tmin`` with it."""
    if not isinstance(key, slice) or key.step not in (None, 1):
        raise ValueError("Select samples with a plain slice. To lower the rate, use Resample.")
    layout = block.layout
    start, stop, _ = key.indices(layout.n_times)
    if stop - start == layout.n_times:
        return block
    if stop <= start:
        raise ValueError(f"No sample is left: these trials have {layout.duration(layout.n_times)}.")
    tmin = layout.tmin + (start / layout.sfreq if layout.sfreq else 0.0)
    layout = replace(layout, n_times=stop - start, tmin=tmin)
    return replace(block, layout=layout, first_sample=block.first_sample + start)
