"""The splits that a comparison uses when it is given none."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

Fold = tuple[NDArray[np.intp], NDArray[np.intp]]


def make_folds(y: NDArray[Any], groups: NDArray[Any], n_splits: int) -> list[Fold]:
    """Keep groups whole; within a single group, hold out a contiguous run of each class.

    Parameters
    ----------
    y, groups : ndarray of shape (n_trials,)
        Each trial's label, and its subject or recording. Trials are in the order of time.
    n_splits : int
        The most folds. There are fewer if groups or trials run out.
    """
    if n_splits < 2:
        raise ValueError(f"Cross-validation needs at least 2 folds, got {n_splits}.")
    counts = pd.crosstab(groups, y)
    spread = (counts > 0).sum() if len(counts) > 1 else counts.sum()
    if spread.min() < 2:
        where = "occurs in only one subject or file" if len(counts) > 1 else "has only one trial"
        raise ValueError(
            f"The class {spread.index.tolist()[spread.argmin()]!r} {where}, so it cannot be both "
            "learned and tested. Add recordings that hold it, or leave it out."
        )
    if len(counts) == 1:
        return list(StratifiedKFold(min(n_splits, spread.min())).split(y, y))
    if spread.min() == len(counts):
        return list(GroupKFold(min(n_splits, len(counts))).split(y, y, groups))
    return list(StratifiedGroupKFold(min(n_splits, spread.min())).split(y, y, groups))
