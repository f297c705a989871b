"""Temperature scaling (Guo et al. 2017)."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar


def fit_temperature(scores: NDArray[Any], y: NDArray[Any]) -> tuple[float, float]:
    """Return the T that makes ``softmax(scores / T)`` fit `y` best, and its cross-entropy.

    The targets are smoothed as in Platt scaling, so n right answers out of n claim a probability
    of (n + 1) / (n + 2), not 1.

    Parameters
    ----------
    scores : ndarray of shape (n_trials, n_classes)
        Held-out scores; ``-inf`` where a class does not compete.
    y : ndarray of shape (n_trials,)
        The right columns.
    """
    competes = np.isfinite(scores)
    gaps = np.where(competes, scores - scores.max(1, keepdims=True), 0).astype(float)
    spread = -gaps.mean() or 1.0
    own = gaps[np.arange(len(y)), y]
    others = (gaps.sum(1) - own) / np.maximum(competes.sum(1) - 1, 1)
    target = np.mean(own + (others - own) / (len(y) + 2))

    def cross_entropy(log_gain: float) -> float:
        gain = np.exp(log_gain) / spread
        return np.log((np.exp(gain * gaps) * competes).sum(1)).mean() - gain * target

    best = minimize_scalar(cross_entropy, bounds=(-5, 5), method="bounded", options={"xatol": 1e-3})
    return float(spread / np.exp(best.x)), float(best.fun)


def temperature_at(temperatures: Mapping[int, float], n_times: int) -> float:
    """Interpolate temperatures that were fitted at some trial lengths, in samples.

    Below the shortest, evidence is taken to shrink with the length. With none, the answer is 1.
    """
    if not temperatures:
        return 1.0
    lengths = sorted(temperatures)
    logs = np.log([temperatures[length] for length in lengths])
    between = np.exp(np.interp(np.log(n_times), np.log(lengths), logs))
    return float(between * max(1, lengths[0] / n_times))
