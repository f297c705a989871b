"""Weighing experts by their scores on held-out calibration trials."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax

_N_FOLDS, _MOST_FOLDS = 5, 12
# An expert enters once its held-out gain passes this many standard errors; the model's own weight
# has a normal prior about 1.
_ENTRY_COST, _MODEL_PRECISION, _EXPERT_PRECISION = 1.2, 1.0, 0.1


def contiguous_folds(y: NDArray[np.intp]) -> NDArray[np.intp]:
    """Number folds that hold a contiguous run of each class, or classes with a single trial."""
    counts, folds = np.bincount(y), y % _MOST_FOLDS
    n_folds = min(_N_FOLDS, counts.max())
    for label in np.flatnonzero(counts > 1):
        folds[y == label] = np.arange(counts[label]) * n_folds // counts[label]
    return folds


def blend(scores: NDArray[Any], y: NDArray[Any], n_trials: int) -> NDArray[np.float64]:
    """Return weights of at least 0 for held-out `scores` (windows, classes, experts).

    The first expert is the model. Windows of one trial are not independent, so the evidence counts
    as the geometric mean of the numbers of trials and windows.
    """
    scores = scores - scores.mean(1, keepdims=True)
    is_model = np.arange(scores.shape[2]) == 0
    spread = np.where(is_model, 1, np.sqrt(np.square(scores).mean((0, 1))) + 1e-12)
    scores, n = scores / spread, np.sqrt(n_trials * len(y))
    own = scores[np.arange(len(y)), y].mean(0)
    # The gradient's standard error shrinks as the model leaves less to explain.
    doubt = 1 - np.exp(log_softmax(scores[..., 0], axis=1))[np.arange(len(y)), y].mean()

    def best(allowed: NDArray[Any], entry_cost: float, model_precision: float) -> NDArray[Any]:
        cost = np.where(is_model, 0, entry_cost * np.sqrt(2 * n * doubt))
        precision = np.where(is_model, model_precision, _EXPERT_PRECISION)

        def loss(weights: NDArray[Any]) -> tuple[float, NDArray[Any]]:
            logs, shift = log_softmax(scores @ weights, axis=1), weights - is_model
            expected = np.tensordot(np.exp(logs), scores, 2) / len(y)
            penalty = precision @ shift**2 / 2 + cost @ weights
            gradient = n * (expected - own) + precision * shift + cost
            return penalty - n * logs[np.arange(len(y)), y].mean(), gradient

        # The model keeps a little weight, so that it still decides where no expert does.
        bounds = Bounds(0.05 * is_model, np.where(allowed, np.inf, 0))
        return minimize(loss, is_model.astype(float), jac=True, bounds=bounds).x

    weights = best(np.ones_like(is_model), _ENTRY_COST, _MODEL_PRECISION)
    if weights[1:].any():
        # The cost chose the experts, but also shrank them; so weigh the chosen ones afresh.
        weights = best(weights > 0, 0.0, _EXPERT_PRECISION)
    return weights / spread


def weigh_by_margin(scores: NDArray[Any], y: NDArray[Any]) -> NDArray[np.float64]:
    """Weigh each expert in `scores` (trials, classes, experts) by its margin over its variance.

    :func:`blend` learns from mistakes, and good experts make too few. Margins show in every trial.
    Each loses two standard errors, so an expert at chance gets 0. The sum keeps the first's spread.
    """
    scores = scores - scores.mean(1, keepdims=True)
    is_own = np.eye(scores.shape[1], dtype=bool)[y]
    own, others, spread = scores[is_own], scores[~is_own], scores.std((0, 1))
    margins = own.mean(0) - 2 * own.std(0) / np.sqrt(len(y))
    weights = margins.clip(min=0) / (others.var(0) + 1e-12)
    if not weights[0]:
        return blend(scores, y, len(y))
    return weights * spread[0] / (weights @ spread)
