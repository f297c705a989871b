"""Zero-shot evaluation."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import BaseCrossValidator, GroupKFold

from sklas._data.trials import Trials
from sklas._wrappers import with_candidates


class LeaveClassesOut(BaseCrossValidator):
    """Test on classes, and if asked subjects, that training never sees.

    Split k holds out classes k, k + n_splits, and so on. Labels are ordered with the numbers in
    them read as numbers, so ``"8.0 Hz"`` comes before ``"10.0 Hz"`` and held-out frequencies lie
    between trained ones. ``fit`` sees only the other classes, so held-out descriptions reach
    neither the loss nor model selection.

    Parameters
    ----------
    n_splits : int, default=3
        Splits of the classes.
    n_subject_splits : int, optional
        Also hold out subjects, in this many folds for each split of the classes. They come from
        ``groups``, or else from ``Trials``.
    order : sequence, optional
        The labels, in the order in which to deal them out.

    See Also
    --------
    zero_shot_scorer : Lets the held-out classes compete.
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        n_splits: int = 3,
        *,
        n_subject_splits: int | None = None,
        order: Sequence[Any] | None = None,
    ) -> None:
        self.n_splits = n_splits
        self.n_subject_splits = n_subject_splits
        self.order = order

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits."""
        return self.n_splits * (self.n_subject_splits or 1)

    def split(
        self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Yield the training and test positions of each split."""
        y = np.asarray(y)
        if y.ndim != 1:
            raise ValueError("LeaveClassesOut needs y, with a label for each trial.")
        present = set(y.tolist())
        classes = sorted(present, key=_natural) if self.order is None else list(self.order)
        if set(classes) != present:
            raise ValueError(f"order must list the labels in y, {sorted(present)}, got {classes}.")
        if not 2 <= self.n_splits <= len(classes) // 2:
            raise ValueError(
                f"n_splits must be from 2 to half of the {len(classes)} classes, so that at least "
                f"two unseen ones compete, got {self.n_splits}."
            )
        everyone = np.arange(len(y))
        folds = [(everyone, everyone)]
        if self.n_subject_splits:
            if groups is None and not (isinstance(X, Trials) and X.has_subject.all()):
                raise ValueError("To hold out subjects, pass groups= or Trials(X, subjects=...).")
            people = X.groups if groups is None else groups
            folds = list(GroupKFold(self.n_subject_splits).split(everyone, groups=people))
        for first in range(self.n_splits):
            unseen = np.isin(y, classes[first :: self.n_splits])
            for train, test in folds:
                yield train[~unseen[train]], test[unseen[test]]


def zero_shot_scorer(estimator: Any, X: Any, y: ArrayLike) -> dict[str, float]:
    """Score classes that `estimator` was not fitted on; pass it to ``cross_validate(scoring=)``.

    Returns
    -------
    dict
        ``"unseen"``, the accuracy when only the classes in `y` compete, and ``"all"``, when the
        training classes compete too.
    """
    unseen = set(np.asarray(y).tolist())
    seen = set(with_candidates(estimator, None).classes_.tolist())
    return {
        name: float(np.mean(with_candidates(estimator, sorted(labels)).predict(X) == np.asarray(y)))
        for name, labels in (("unseen", unseen), ("all", unseen | seen))
    }


def _natural(label: Any) -> list[Any]:
    if not isinstance(label, str):
        return [label]
    return [
        float(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+\.?\d*)", label))
    ]
