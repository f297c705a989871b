"""Information transfer rate, the usual figure of merit for a speller."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy
from sklearn.metrics import accuracy_score

from sklas._data.trials import Trials
from sklas._wrappers import last_step

__all__ = ["information_transfer_rate", "itr_scorer"]


def information_transfer_rate(
    accuracy: ArrayLike, n_classes: int, decision_time: ArrayLike, gaze_shift: float = 0.5
) -> Any:
    """Return Wolpaw's information transfer rate in bits per minute.

    With N classes and accuracy P, a selection carries ``log₂N + P log₂P + (1 − P) log₂((1 − P) /
    (N − 1))`` bits, and none at or below chance. The rate is not linear in P, so compute it for
    each subject and then average.

    Parameters
    ----------
    accuracy : float or array-like
        Between 0 and 1.
    n_classes : int
        The number of candidates.
    decision_time : float or array-like
        Seconds of signal for each selection.
    gaze_shift : float, default=0.5
        Further seconds between selections.

    Returns
    -------
    float or ndarray
        In the broadcast shape of `accuracy` and `decision_time`.

    Examples
    --------
    >>> round(information_transfer_rate(0.795, 40, 1.0), 1)
    140.3
    """
    p, seconds = np.asarray(accuracy, dtype=float), np.asarray(decision_time, dtype=float)
    if not ((p >= 0) & (p <= 1)).all():
        raise ValueError(f"accuracy must lie between 0 and 1, not in percent, got {accuracy!r}.")
    if not isinstance(n_classes, int | np.integer) or n_classes < 2:
        raise ValueError(f"n_classes must be a whole number of at least 2, got {n_classes!r}.")
    if not ((seconds > 0).all() and gaze_shift >= 0):
        raise ValueError(
            f"decision_time must be positive and gaze_shift at least 0, in seconds, got "
            f"{decision_time!r} and {gaze_shift!r}."
        )
    nats = np.log(n_classes) + xlogy(p, p) + xlogy(1 - p, (1 - p) / (n_classes - 1))
    rate: NDArray[Any] = (
        np.where(p > 1 / n_classes, nats, 0) / np.log(2) * 60 / (seconds + gaze_shift)
    )
    return rate if rate.ndim else float(rate)


def itr_scorer(decision_time: float | None = None, gaze_shift: float = 0.5) -> Any:
    """Return the information transfer rate as a ``scoring`` for scikit-learn.

    Parameters
    ----------
    decision_time : float, optional
        Seconds of signal for each selection. By default it is what the decoder reads of each trial,
        so a search over its ``decision_time`` finds the fastest speller.
    gaze_shift : float, default=0.5
        Further seconds between selections.

    Returns
    -------
    callable
        ``scorer(estimator, X, y)``. Where `X` holds several subjects, it averages their rates.
    """
    return _ITRScorer(decision_time, gaze_shift)


@dataclass(frozen=True)
class _ITRScorer:
    decision_time: float | None
    gaze_shift: float

    def __call__(self, estimator: Any, X: Any, y: ArrayLike) -> float:
        seconds = self.decision_time
        if seconds is None:
            seconds = float(seconds_read(estimator, X).mean())
        if np.isnan(seconds):
            raise ValueError(
                f"A {type(estimator).__name__} does not say how much of a trial it reads. Pass the "
                "seconds: itr_scorer(decision_time=1.0)."
            )
        truth, predicted = np.asarray(y), estimator.predict(X)
        groups = getattr(X, "groups", np.zeros(len(truth)))
        accuracy = [accuracy_score(truth[groups == g], predicted[groups == g]) for g in set(groups)]
        n_classes = len(estimator.classes_)
        return float(
            information_transfer_rate(accuracy, n_classes, seconds, self.gaze_shift).mean()
        )


def seconds_read(estimator: Any, X: Any) -> NDArray[np.float64]:
    """Return the seconds that each trial's decision takes, (n_trials,); NaN without a rate."""
    decoder, reaching = last_step(estimator, X)
    if hasattr(decoder, "decide"):
        return decoder.decide(reaching).times
    read = decoder.check_input(reaching) if hasattr(decoder, "check_input") else reaching
    for trials in (read, X):
        if isinstance(trials, Trials) and all(layout.sfreq for layout in trials.layouts):
            return trials.per_trial(lambda layout: layout.n_times / layout.rate("ITR"))
    return np.full(len(read), np.nan)
