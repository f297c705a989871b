"""Several estimators on the same splits, scored subject by subject."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.metrics import cohen_kappa_score
from sklearn.model_selection import check_cv
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from sklas._data.checks import as_trials
from sklas._data.targets import encode_labels
from sklas._data.trials import Trials
from sklas.metrics import information_transfer_rate, seconds_read
from sklas.model_selection._folds import Fold, make_folds


def compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    cv: Any = 5,
    gaze_shift: float = 0.5,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Cross-validate several estimators on the same splits, and score each subject.

    Parameters
    ----------
    estimators : mapping
        From names to classifiers or pipelines. They are cloned, and receive ``Trials``.
    X : Trials, mne.Epochs or array of shape (n_trials, n_channels, n_times)
        The recordings.
    y : array-like of shape (n_trials,)
        Class labels.
    groups : array-like of shape (n_trials,), optional
        What a split keeps whole; by default the subjects of `X`. If `X` names no subjects, the
        groups are taken for them.
    cv : int, splitter or iterable of (train, test), default=5
        A number gives at most that many folds of whole groups, or for a single group contiguous
        runs of each class. Trials are never shuffled.
    gaze_shift : float, default=0.5
        Seconds between trials, for the information transfer rate.
    n_jobs : int, optional
        Processes. The cores are divided among them, unless ``OMP_NUM_THREADS`` is set.
    verbose : bool, default=False
        Show a progress bar over the fits.

    Returns
    -------
    DataFrame
        As from :meth:`HeldOut.scores`: a row for each estimator and subject.

    See Also
    --------
    paired_tests : Tests the differences in this table.
    predict_held_out : Also keeps each trial's prediction and the fitted models.

    Examples
    --------
    >>> from sklas import FBCSPLDA
    >>> from sklas.datasets import simulate_motor_imagery
    >>> X, y, _ = simulate_motor_imagery(n_subjects=3, random_state=0)
    >>> compare({"FBCSP": FBCSPLDA()}, X, y)["subject"].size
    3
    """
    held_out = predict_held_out(
        estimators, X, y, groups=groups, cv=cv, n_jobs=n_jobs, verbose=verbose
    )
    return held_out.scores(gaze_shift)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What cross-validation predicted.

    Attributes
    ----------
    predictions : DataFrame
        A row for each estimator and tested trial: ``estimator``, ``fold``, ``trial``, ``dataset``,
        ``subject``, ``label``, ``predicted``, the ``seconds`` of signal read, the ``n_classes``
        that competed, the fold's ``fit_seconds`` and ``predict_ms`` for each trial.
    folds : list of (train, test)
        The positions of each fold's trials.
    models : dict
        From each name in ``keep`` to its fitted estimator for each fold.
    """

    predictions: pd.DataFrame
    folds: list[Fold]
    models: dict[str, list[Any]]

    def scores(self, gaze_shift: float = 0.5) -> pd.DataFrame:
        """Pool each subject's held-out predictions, and score them.

        Parameters
        ----------
        gaze_shift : float, default=0.5
            Seconds between trials, for the information transfer rate.

        Returns
        -------
        DataFrame
            ``estimator``, ``dataset``, ``subject``, ``n_trials``, ``accuracy``,
            ``balanced_accuracy``, ``kappa`` (NaN for a subject with one class), ``itr`` in bits per
            minute (NaN without a sampling rate), ``fit_seconds`` and ``predict_ms``.
        """
        keys = ["estimator", "dataset", "subject"]
        rows = [
            dict(zip(keys, key, strict=True)) | _measures(trials, gaze_shift)
            for key, trials in self.predictions.groupby(keys, sort=False)
        ]
        return pd.DataFrame(rows)


def predict_held_out(
    estimators: Mapping[str, Any],
    X: Any,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    cv: Any = 5,
    keep: Collection[str] = (),
    n_jobs: int | None = None,
    verbose: bool = False,
) -> HeldOut:
    """Predict each trial with models that were not fitted on it.

    The parameters are those of :func:`compare`, and `keep`: the names of the estimators whose
    fitted models are returned.
    """
    if not isinstance(estimators, Mapping) or not estimators:
        raise ValueError('estimators must map names to estimators, as in {"LaS": clf}.')
    trials = as_trials(X)
    classes, codes = encode_labels(y, len(trials))
    labels = classes[codes]
    if groups is not None and np.shape(groups) != (len(trials),):
        raise ValueError(f"groups has shape {np.shape(groups)}, but X has {len(trials)} trials.")
    if groups is not None and trials.subjects is None:
        trials = trials.with_subjects(groups)
    groups = trials.groups if groups is None else np.asarray(groups)
    if isinstance(cv, Integral):
        folds = make_folds(labels, groups, int(cv))
    else:
        folds = list(check_cv(cv, labels, classifier=True).split(trials, labels, groups))

    jobs = [(name, number) for name in estimators for number in range(len(folds))]
    results = Parallel(n_jobs, return_as="generator")(
        delayed(_run_fold)(estimators[name], trials, labels, folds[number], name in keep)
        for name, number in jobs
    )
    tables = []
    models: dict[str, list[Any]] = {name: [] for name in keep}
    progress = tqdm(results, total=len(jobs), unit="fit", leave=False, disable=not verbose)
    for (name, number), (table, model) in zip(jobs, progress, strict=True):
        table.insert(0, "estimator", name)
        table.insert(1, "fold", number)
        tables.append(table)
        if name in keep:
            models[name].append(model)
    return HeldOut(pd.concat(tables, ignore_index=True), folds, models)


def _run_fold(
    estimator: Any, trials: Trials, y: NDArray[Any], fold: Fold, keep: bool
) -> tuple[pd.DataFrame, Any]:
    train, test = fold
    tested = trials[test]
    start = time.perf_counter()
    model = clone(estimator).fit(trials[train], y[train])
    fitted = time.perf_counter()
    predicted = model.predict(tested)
    predict_seconds = time.perf_counter() - fitted
    subjects = tested.subjects
    table = {
        "trial": test,
        "dataset": [name or "" for name in tested.datasets],
        "subject": "" if subjects is None else ["" if s is None else s for s in subjects.tolist()],
        "label": y[test],
        "predicted": predicted,
        "seconds": seconds_read(model, tested),
        "n_classes": len(model.classes_),
        "fit_seconds": fitted - start,
        "predict_ms": 1e3 * predict_seconds / len(test),
    }
    return pd.DataFrame(table), model if keep else None


def _measures(trials: pd.DataFrame, gaze_shift: float) -> dict[str, float]:
    y, predicted = trials["label"].to_numpy(), trials["predicted"].to_numpy()
    present, accuracy, seconds = np.unique(y), np.mean(y == predicted), trials["seconds"].mean()
    itr = np.nan
    if np.isfinite(seconds):
        n_classes = int(trials["n_classes"].max())
        itr = float(information_transfer_rate(accuracy, n_classes, seconds, gaze_shift=gaze_shift))
    return {
        "n_trials": len(y),
        "accuracy": accuracy,
        "balanced_accuracy": (trials["label"] == trials["predicted"]).groupby(y).mean().mean(),
        "kappa": cohen_kappa_score(y, predicted) if len(present) > 1 else np.nan,
        "itr": itr,
        "fit_seconds": trials["fit_seconds"].mean(),
        "predict_ms": trials["predict_ms"].mean(),
    }
