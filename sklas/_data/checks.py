"""The checks that arrays, ``Epochs`` and ``Trials`` all pass on their way to an estimator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklas._data.block import Layout
from sklas._data.channels import find_channels
from sklas._data.epochs import is_mne
from sklas._data.trials import Trials

# About what a core's cache holds. Larger temporaries also cost a page fault for every page.
CHUNK_SAMPLES = 2**19


def as_trials(
    X: Any, *, sfreq: float | None = None, subjects: Any = None, like: Layout | None = None
) -> Trials:
    """Convert any supported input to finite ``Trials``.

    Parameters
    ----------
    X : array of shape (n_trials, n_channels, n_times), Trials, mne.Epochs, or a list of these two
        The input.
    sfreq : float, optional
        The estimator's own rate in Hz, which the data must not contradict.
    subjects : array-like of shape (n_trials,), optional
        Ids to attach.
    like : Layout, optional
        What was seen in ``fit``. A bare array is taken to have its rate and start time.
    """
    trials = to_trials(X, like)
    if not len(trials):
        raise ValueError("X holds no trials. Check the events or the mask that selected them.")
    if subjects is not None:
        trials = trials.with_subjects(subjects)
    _check_finite(trials)
    return trials if sfreq is None else trials.map(lambda part: at_rate(part, sfreq, "sfreq="))


def to_trials(X: Any, like: Layout | None) -> Trials:
    """Convert as :func:`as_trials` does, without its checks, which read every sample."""
    if holds_trials(X):
        is_list = isinstance(X, list | tuple)
        return Trials.concat(map(_from_container, X)) if is_list else _from_container(X)
    if is_mne(X, "BaseRaw"):
        raise ValueError("X is a continuous recording. Cut it into trials with mne.Epochs.")
    return Trials(X, sfreq=like.sfreq if like else None, tmin=like.tmin if like else 0.0)


def reference_layout(trials: Trials) -> Layout:
    """Return the layout for a model to read: the first that says the most about its channels."""
    best = max(trials.layouts, key=lambda layout: (layout.n_channels, layout.ch_names is not None))
    rates = (layout.sfreq for layout in trials.layouts if layout.sfreq)
    return best if best.sfreq else replace(best, sfreq=next(rates, None))


def conform(trials: Trials, fitted: Layout) -> Trials:
    """Give trials the channels, in order, and the rate that a model was fitted on."""

    def conform_part(part: Trials) -> Trials:
        part = _with_channels(part, fitted)
        return at_rate(part, fitted.sfreq, "the model's ") if fitted.sfreq else part

    return trials.map(conform_part)


def in_order_of(trials: Trials, fitted: Layout | None) -> Trials:
    """Put channels in the fitted order wherever they are the same ones. Others stay as they are."""
    wanted = fitted.ch_names if fitted else None

    def ordered(part: Trials) -> Trials:
        names = part.layout.ch_names
        if not names or not wanted or names == wanted or len(names) != len(wanted):
            return part
        with suppress(ValueError):
            return part[:, find_channels(names, wanted)]
        return part

    return trials.map(ordered)


def with_names(trials: Trials, ch_names: Sequence[str] | None) -> Trials:
    """Give these channel names to the trials that have none."""
    if ch_names is None:
        return trials
    names = tuple(map(str, ch_names))
    return trials.map(lambda part: part if part.ch_names else part.with_layout(ch_names=names))


def named_like(part: Trials, source: Layout) -> Trials:
    """Give trials of one layout the channels of `source`, if they have as many and name none."""
    is_bare = part.layout.ch_names is None and part.layout.positions is None
    if is_bare and part.layout.n_channels == source.n_channels:
        return part.with_layout(ch_names=source.ch_names, positions=source.positions)
    return part


def cut_continuous(X: Any, duration: float) -> Any:
    """Cut any ``mne.io.Raw`` in `X` into trials of `duration` seconds, as a subject of its own."""
    parts = list(X) if isinstance(X, list | tuple) else [X]
    if not any(is_mne(part, "BaseRaw") for part in parts):
        return X
    from mne import make_fixed_length_epochs

    for number, raw in enumerate(parts):
        if is_mne(raw, "BaseRaw"):
            length = min(duration, raw.n_times / raw.info["sfreq"])
            epochs = make_fixed_length_epochs(raw, length, verbose="error")
            parts[number] = Trials.from_epochs(epochs, subjects=f"recording {number}")
    return parts


def chunks(trials: Trials, n_samples: int = CHUNK_SAMPLES) -> Iterator[tuple[Any, Trials]]:
    """Yield (positions, trials) in pieces of one layout and about `n_samples` values."""
    for positions, part in trials.by_layout():
        size = max(1, n_samples // (part.layout.n_channels * part.layout.n_times))
        if len(part) <= size:
            yield positions, part
            continue
        for start in range(0, len(part), size):
            yield positions[start : start + size], part[start : start + size]


def holds_trials(X: Any) -> bool:
    """Tell whether `X` is ``Trials`` or ``Epochs``, or the list that a splitter makes of them."""
    parts = X if isinstance(X, list | tuple) and X else [X]
    return all(isinstance(part, Trials) or is_mne(part, "BaseEpochs") for part in parts)


def _from_container(X: Any) -> Trials:
    return X if isinstance(X, Trials) else Trials.from_epochs(X)


def _check_finite(trials: Trials) -> None:
    for positions, part in chunks(trials, 4 * CHUNK_SAMPLES):
        data: NDArray[Any] = np.asarray(part)
        if data.dtype.kind != "f" or np.isfinite(data).all():
            continue
        trial, channel, sample = np.argwhere(~np.isfinite(data))[0]
        names = part.layout.ch_names
        raise ValueError(
            f"X contains {'NaN' if np.isnan(data[trial, channel, sample]) else 'infinity'} in "
            f"trial {positions[trial]}, channel {channel}{f' ({names[channel]})' if names else ''}"
            f", sample {sample}. Drop that trial or repair that channel."
        )


def at_rate(part: Trials, sfreq: float, whose: str) -> Trials:
    """Give trials of one layout this rate in Hz, refusing them if they state another."""
    if part.sfreq == sfreq:
        return part
    if part.sfreq is not None and not np.isclose(part.sfreq, sfreq, rtol=1e-5):
        raise ValueError(
            f"The data are sampled at {part.sfreq:g} Hz, which contradicts {whose}{sfreq:g} Hz. "
            "Bring them to one rate with sklas.preprocessing.Resample."
        )
    return part.with_layout(sfreq=float(sfreq))


def _with_channels(part: Trials, fitted: Layout) -> Trials:
    names = part.layout.ch_names
    if names is None or fitted.ch_names is None:
        if part.layout.n_channels != fitted.n_channels:
            raise ValueError(
                f"X has {part.layout.n_channels} channels, but the model expects "
                f"{fitted.n_channels}. The axes must be (trials, channels, times)."
            )
        return part if names == fitted.ch_names else part.with_layout(ch_names=fitted.ch_names)
    if names == fitted.ch_names:
        return part
    return part[:, find_channels(names, fitted.ch_names)].with_layout(ch_names=fitted.ch_names)
