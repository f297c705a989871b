"""Choosing the strictest split that the recordings allow."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklas._cli.training import Problem
from sklas.model_selection._folds import Fold, make_folds


class Split(NamedTuple):
    """Folds, the subject or file of each trial that they keep whole, and what to tell the user."""

    folds: list[Fold]
    groups: NDArray[Any]
    description: str


def choose_split(problem: Problem, n_folds: int) -> Split:
    """Split by subject, or by file for one subject, or by time for one file."""
    index = problem.index
    by_subject = index["subject"].nunique() > 1
    groups = index["subject" if by_subject else "file"].to_numpy(dtype=str)
    folds = make_folds(problem.y, groups, n_folds)
    if by_subject:
        how = "by subject: each is tested by a model that never saw them"
    elif index["file"].nunique() > 1:
        how = "by file, because there is one subject"
    else:
        how = "by time, because there is one file: drift within it can flatter every decoder"
        length = problem.preparation.tmax - problem.preparation.tmin
        folds = [_apart(fold, index["onset"].to_numpy(), length) for fold in folds]
    for train, _ in folds:
        if lost := sorted(set(problem.y.tolist()) - set(problem.y[train].tolist())):
            raise ValueError(
                f"Split {how.partition(':')[0]}, one fold has no training trial of {lost}. Add "
                "recordings that hold it, or shorten trials that overlap."
            )
    return Split(folds, groups, f"Split into {len(folds)} folds {how}.")


def _apart(fold: Fold, onsets: NDArray[Any], length: float) -> Fold:
    """Leave out of training the trials that share samples with a tested one."""
    train, test = fold
    distances = np.abs(onsets[train, None] - onsets[test]).min(1)
    return train[distances > length - 1e-6], test
