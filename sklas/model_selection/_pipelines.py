"""Reaching the decoder inside a fitted pipeline or search."""

from __future__ import annotations

from typing import Any

from sklearn.pipeline import Pipeline


def last_step(estimator: Any, X: Any = None) -> tuple[Any, Any]:
    """Return the decoder at the end of `estimator`, and `X` as it reaches that decoder."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(estimator, Pipeline):
        return estimator, X
    if X is not None and len(estimator) > 1:
        X = estimator[:-1].transform(X)
    return last_step(estimator[-1], X)
