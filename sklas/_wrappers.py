"""Reaching the decoder inside pipelines, searches and frozen estimators, however they nest."""

from __future__ import annotations

import copy
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline


def steps_of(estimator: Any) -> list[Any]:
    """List the transformers in `estimator`, and then its decoder."""
    estimator = _unwrapped(estimator)
    if not isinstance(estimator, Pipeline):
        return [estimator]
    active = (step for _, step in estimator.steps if step not in (None, "passthrough"))
    return [inner for step in active for inner in steps_of(step)]


def last_step(estimator: Any, X: Any = None) -> tuple[Any, Any]:
    """Return the decoder at the end of `estimator`, and `X` as it reaches that decoder."""
    *steps, decoder = steps_of(estimator)
    for step in steps if X is not None else ():
        X = step.transform(X)
    return decoder, X


def with_candidates(estimator: Any, candidates: Any) -> Any:
    """Call ``with_candidates`` on a decoder, or on the one in a fitted pipeline or search."""
    estimator = _unwrapped(estimator)
    if not isinstance(estimator, Pipeline):
        return estimator.with_candidates(candidates)
    *steps, (name, decoder) = estimator.steps
    view = copy.copy(estimator)
    view.steps = [*steps, (name, with_candidates(decoder, candidates))]
    return view


def _unwrapped(estimator: Any) -> Any:
    while isinstance(estimator, FrozenEstimator | BaseSearchCV):
        estimator = vars(estimator).get("best_estimator_", estimator.estimator)
    return estimator
