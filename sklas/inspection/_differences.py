"""The display of paired differences."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd

from sklas.inspection._display import Display, label_axes, literal
from sklas.model_selection import paired_differences, paired_tests


class PairedDifferenceDisplay(Display):
    """Each subject's difference between two estimators, and its mean with a 95% t interval.

    Parameters
    ----------
    differences : list of Series
        For each pair, from :func:`sklas.model_selection.paired_differences`.
    tests : DataFrame
        The same pairs, from :func:`sklas.model_selection.paired_tests`.
    metric : str, default="accuracy"
        For the axis.
    """

    def __init__(
        self, differences: list[pd.Series], tests: pd.DataFrame, *, metric: str = "accuracy"
    ) -> None:
        self.differences, self.tests, self.metric = differences, tests, metric
        self._size = (6.4, 1.0 + 0.7 * len(tests))

    @classmethod
    def from_scores(
        cls,
        scores: pd.DataFrame,
        against: Any,
        *,
        metric: str = "accuracy",
        by: str = "subject",
        ax: Any = None,
    ) -> Self:
        """Draw from the table of ``compare``. The parameters are those of ``paired_tests``."""
        tests = paired_tests(scores, against, metric=metric, by=by)
        pairs = zip(tests["estimator"], tests["reference"], strict=True)
        differences = [paired_differences(scores, *pair, metric=metric, by=by) for pair in pairs]
        return cls(differences, tests, metric=metric).plot(ax)

    def _draw(self, ax: Any) -> None:
        jitter, tests = np.random.default_rng(0), self.tests
        ax.axvline(0, color="0.6", lw=1)
        for row, values in enumerate(self.differences):
            ax.scatter(values, row + jitter.uniform(-0.25, 0.05, len(values)), 14, "C0", alpha=0.6)
        rows = np.arange(len(tests))
        errors = tests["high"] - tests["difference"]
        ax.errorbar(tests["difference"], rows + 0.22, xerr=errors, fmt="D", color="k", ms=4)
        pairs = zip(tests["estimator"], tests["reference"], strict=True)
        ax.set_yticks(rows, [literal(f"{first} − {second}") for first, second in pairs])
        ax.set_ylim(len(tests) - 0.5, -0.5)
        label_axes(ax, f"Difference in {self.metric.replace('_', ' ')}", "")
