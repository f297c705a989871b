"""Changing the sampling rate."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from numpy.typing import NDArray
from scipy.signal import resample_poly


def resample(data: NDArray[Any], sfreq: float, new_sfreq: float) -> NDArray[Any]:
    """Resample the last axis with a polyphase filter. The first sample keeps its time."""
    ratio = Fraction(new_sfreq / sfreq).limit_denominator(2000)
    if ratio == 1:
        return data
    # The filter's ripple would turn a large offset into a tone.
    mean = data.mean(-1, keepdims=True)
    up, down = ratio.as_integer_ratio()
    return resample_poly(data - mean, up, down, axis=-1, padtype="antireflect") + mean
