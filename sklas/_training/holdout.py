"""The inner validation split."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklas._data.trials import Trials


def hold_out(
    trials: Trials, y: NDArray[Any], fraction: float, seed: int, *, within_subjects: bool = False
) -> NDArray[np.bool_]:
    """Mark about `fraction` of the trials for validation. Every class stays in training.

    Whole subjects are held out. With one subject, or `within_subjects`, the last run of each
    class is held out instead: neighbours in time are alike, so a shuffled sample would leak.
    """
    held = np.zeros(len(y), dtype=bool)
    if not fraction:
        return held
    names, subject = np.unique(trials.groups, return_inverse=True)
    if within_subjects or len(names) == 1:
        cells = subject * (y.max() + 1) + y
        for cell in np.unique(cells):
            members = np.flatnonzero(cells == cell)
            held[members[len(members) - _share(len(members), fraction) :]] = True
        return held

    # Subjects are drawn among their like, so a label that belongs to a person stays balanced.
    has_class = np.zeros((len(names), y.max() + 1), dtype=bool)
    has_class[subject, y] = True
    dataset = dict(zip(subject, trials.datasets, strict=True))
    order = np.random.default_rng(seed).permutation(len(names))
    alike = defaultdict(list)
    for each in order:
        alike[dataset[each], has_class[each].tobytes()].append(each)
    chosen = [each for peers in alike.values() for each in peers[: _share(len(peers), fraction)]]
    wanted = max(1, _share(len(names), fraction))
    for each in order[~np.isin(order, chosen)]:
        if len(chosen) >= wanted:
            break
        others = np.setdiff1d(order, [*chosen, each])
        keeps_classes = (has_class[others].any(0) == has_class.any(0)).all()
        if keeps_classes and any(dataset[other] == dataset[each] for other in others):
            chosen.append(each)
    return np.isin(subject, chosen)


def _share(count: int, fraction: float) -> int:
    """Return about `fraction` of `count`: at least one of three, and never all."""
    return min(max(round(count * fraction), int(count > 2)), count - 1)
