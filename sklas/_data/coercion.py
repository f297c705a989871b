"""From what a user passes to ``Trials`` to the arrays that it holds."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def signal_array(data: ArrayLike) -> NDArray[Any]:
    """Return real numbers of shape (n_trials, n_channels, n_times). Masked samples become NaN."""
    if np.ma.is_masked(data):
        data = np.ma.filled(np.ma.asarray(data, dtype=float), np.nan)
    if isinstance(data, list | tuple) and len({np.shape(trial) for trial in data}) > 1:
        raise ValueError("These trials differ in shape. Join them with Trials.concat.")
    array = np.asarray(data.detach().cpu() if hasattr(data, "detach") else data)
    if array.ndim != 3 or 0 in array.shape[1:]:
        hint = " For one trial, pass X[None]." if array.ndim == 2 else ""
        raise ValueError(
            f"Trials must have the shape (trials, channels, times), got {array.shape}.{hint}"
        )
    if array.dtype.kind not in "fiu":
        raise ValueError(
            f"Trials must hold real numbers, got {array.dtype}. Convert them to float."
        )
    return array


def subject_ids(subjects: Any, n_trials: int) -> NDArray[np.object_]:
    """Return an int, a string or None for each trial, from one id for each or one for all."""
    if subjects is None:
        return np.full(n_trials, None)
    given = np.asarray(subjects, dtype=object)
    if given.ndim and given.shape != (n_trials,):
        raise ValueError(
            f"subjects has shape {given.shape}, but there are {n_trials} trials. "
            "Give one id for each trial, or one id for all."
        )
    return np.array([_plain_id(each) for each in np.broadcast_to(given, n_trials)], dtype=object)


def _plain_id(subject: Any) -> int | str | None:
    """Make 3, 3.0 and ``np.int64(3)`` one subject."""
    if isinstance(subject, float | np.floating):
        if not np.isfinite(subject):
            raise ValueError("subjects holds NaN. Give every trial an id, or None if unknown.")
        return int(subject) if subject == int(subject) else str(subject)
    if isinstance(subject, int | np.integer):
        return int(subject)
    return None if subject is None else str(subject)


def known_positions(positions: ArrayLike) -> tuple[tuple[float, ...] | None, ...] | None:
    """Return each row of (n_channels, 3) as a tuple, or None where it is NaN or all zeros."""
    array = np.asarray(positions, dtype=float)
    if array.ndim != 2 or array.shape[1] != 3:
        raise ValueError(f"positions must have the shape (channels, 3), got {array.shape}.")
    known = np.isfinite(array).all(axis=1) & array.any(axis=1)
    if not known.any():
        return None
    return tuple(tuple(xyz) if ok else None for xyz, ok in zip(array.tolist(), known, strict=True))
