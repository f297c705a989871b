"""The times at which a growing trial is looked at."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np


def look_times(
    score: Callable[[float], Any], min_time: float | None, max_time: float, stride: float
) -> list[float]:
    """Return seconds from `min_time` in steps of `stride`, ending with `max_time`.

    Parameters
    ----------
    score : callable
        Scores a trial of so many seconds, or raises ValueError.
    min_time : float or None
        With None, the first step that `score` accepts.
    max_time, stride : float
        Seconds.
    """
    if min_time is not None and min_time > max_time:
        raise ValueError(
            f"min_time={min_time!r} s lies after the time limit of {max_time:g} s. Lower it."
        )
    times = [*np.arange(min_time or stride, max_time - 1e-9, stride).round(9).tolist(), max_time]
    score(max_time)
    if min_time is not None:
        score(min_time)
        return times
    for first, time in enumerate(times[:-1]):
        # The longest look has passed, so an error can only mean that this one is too short.
        with suppress(ValueError):
            score(time)
            return times[first:]
    return [max_time]
