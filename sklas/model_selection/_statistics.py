"""Paired statistics over subjects or datasets."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

_UNITS = {"subject": ["dataset", "subject"], "dataset": ["dataset"]}


def paired_tests(
    scores: pd.DataFrame,
    against: str | Sequence[tuple[str, str]],
    *,
    metric: str = "accuracy",
    by: str = "subject",
    alternative: str = "two-sided",
    confidence: float = 0.95,
) -> pd.DataFrame:
    """Test the differences between estimators. One call is one family for Holm's correction.

    Parameters
    ----------
    scores : DataFrame
        From :func:`compare`, or any table with ``estimator``, `metric` and `by`. Repeated rows, as
        from several seeds, are averaged first.
    against : str, or list of (estimator, reference)
        The estimator with which each of the others is compared, or the pairs themselves.
    metric : str, default="accuracy"
        The column to compare.
    by : {"subject", "dataset"}, default="subject"
        The paired unit. A dataset's value is the mean over its subjects.
    alternative : {"two-sided", "greater", "less"}, default="two-sided"
        For both tests. The interval is always two-sided.
    confidence : float, default=0.95
        The level of the t interval, which is not corrected.

    Returns
    -------
    DataFrame
        A row for each pair: ``estimator``, ``reference``, ``n``, the mean ``difference`` with its
        interval ``low`` to ``high``, ``t``, ``p``, ``p_holm``, ``d_z`` (the mean difference over
        its sample SD), ``p_wilcoxon``, ``wins``, ``ties`` and ``losses``. With one unit, or one
        difference that is the same for all, the t statistics are NaN.

    Notes
    -----
    Models of different folds share training subjects, so the differences are not fully
    independent, and the p-values are somewhat too small.
    """
    if alternative not in ("two-sided", "greater", "less"):
        raise ValueError(
            f'alternative must be "two-sided", "greater" or "less", got {alternative!r}.'
        )
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, got {confidence!r}.")
    if isinstance(against, str):
        against = [(name, against) for name in scores["estimator"].unique() if name != against]
    if not against:
        raise ValueError("There is no pair to test. Compare at least two estimators.")
    rows = []
    for name, reference in against:
        differences = paired_differences(scores, name, reference, metric=metric, by=by)
        tests = _test(differences.to_numpy(), alternative, confidence)
        rows.append({"estimator": name, "reference": reference} | tests)
    table = pd.DataFrame(rows)
    table.insert(table.columns.get_loc("p") + 1, "p_holm", holm(table["p"]))
    return table


def paired_differences(
    scores: pd.DataFrame,
    estimator: str,
    reference: str,
    *,
    metric: str = "accuracy",
    by: str = "subject",
) -> pd.Series:
    """Return `estimator` minus `reference` for each subject or dataset that has both.

    The parameters are those of :func:`paired_tests`.
    """
    if by not in _UNITS:
        raise ValueError(f'by must be "subject" or "dataset", got {by!r}.')
    if missing := [name for name in ("estimator", metric, by) if name not in scores]:
        raise ValueError(f"scores lacks the columns {missing}; it has {list(scores.columns)}.")
    names = scores["estimator"].unique().tolist()
    if unknown := [name for name in (estimator, reference) if name not in names]:
        raise ValueError(f"scores has no estimator {unknown[0]!r}; it has {names}.")
    unit = [column for column in _UNITS[by] if column in scores]
    first, second = (
        scores[scores["estimator"] == name].groupby(unit, dropna=False)[metric].mean()
        for name in (estimator, reference)
    )
    differences = (first - second).dropna()
    if differences.empty:
        raise ValueError(
            f"No {by} has a {metric} for both {estimator!r} and {reference!r}. Score them on the "
            "same recordings, or choose another metric."
        )
    return differences.round(12)  # Rounding errors must not break ties.


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Adjust p-values of shape (n_tests,) by Holm's method. A NaN counts as a test, and stays.

    Examples
    --------
    >>> holm([0.01, 0.04, 0.03]).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    p = np.asarray(p_values, dtype=float)
    if p.ndim != 1 or ((p < 0) | (p > 1)).any():
        raise ValueError(f"p_values must be a list of numbers from 0 to 1, got {p_values!r}.")
    order, adjusted = np.argsort(p), np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def _test(
    differences: NDArray[np.float64], alternative: str, confidence: float
) -> dict[str, float]:
    n, mean = len(differences), differences.mean()
    low = high = t = p = p_wilcoxon = np.nan
    if np.ptp(differences) > 0:
        t, p = stats.ttest_1samp(differences, 0, alternative=alternative)
        low, high = stats.t.interval(confidence, n - 1, mean, stats.sem(differences))
    if n > 1 and differences.any():
        p_wilcoxon = stats.wilcoxon(differences, alternative=alternative).pvalue
    return {
        "n": n,
        "difference": mean,
        "low": low,
        "high": high,
        "t": t,
        "p": p,
        "d_z": t / np.sqrt(n),
        "p_wilcoxon": p_wilcoxon,
        "wins": (differences > 0).sum(),
        "ties": (differences == 0).sum(),
        "losses": (differences < 0).sum(),
    }
