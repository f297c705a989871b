"""When evidence is enough, and how often that is wrong."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_N_THRESHOLDS = 512


def error_curve(confidence: NDArray[Any], is_wrong: NDArray[Any]) -> NDArray[np.float64]:
    """Return rows of (threshold, error rate among the trials that it decides), lowest first.

    One error is added to each count, so that a few lucky trials cannot vouch for a threshold.

    Parameters
    ----------
    confidence, is_wrong : ndarray of shape (n_trials, n_looks)
        For held-out trials, the leading candidate's probability, and whether it is the wrong one.
    """
    records = np.unique(np.maximum.accumulate(confidence, axis=1))
    thresholds = np.unique(np.quantile(records, np.linspace(0, 1, _N_THRESHOLDS), method="lower"))
    curve = []
    for threshold in thresholds:
        is_sure = confidence >= threshold
        decided = is_sure.any(1)
        n_errors = is_wrong[decided, is_sure.argmax(1)[decided]].sum()
        curve.append((threshold, (n_errors + 1) / (decided.sum() + 1)))
    return np.array(curve)


def lowest_threshold(curve: NDArray[np.float64], error_rate: float) -> float:
    """Return the lowest threshold on `curve` that keeps `error_rate`; infinity if none does."""
    return float(curve[curve[:, 1] <= error_rate, 0].min(initial=np.inf))
