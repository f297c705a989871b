"""Dynamic stopping."""

from __future__ import annotations

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.utils._param_validation import HasMethods, Interval
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from sklas._constraints import POSITIVE, TWO_OR_MORE
from sklas._data.checks import as_trials
from sklas._data.labels import are_codes
from sklas._data.trials import Trials
from sklas._estimators.base import Decoder
from sklas.online._chain import Chain
from sklas.online._looks import look_times
from sklas.online._threshold import error_curve, lowest_threshold
from sklas.preprocessing import Crop


class Stops(NamedTuple):
    """Where :class:`DynamicStopping` stopped on each trial.

    Attributes
    ----------
    labels : ndarray of shape (n_trials,)
        The leading candidate. Where `decided` is False, it is only a guess.
    decided : ndarray of shape (n_trials,)
        False for an abstention.
    times : ndarray of shape (n_trials,)
        Seconds of signal read.
    probabilities : ndarray of shape (n_trials, n_candidates)
        At that time.
    """

    labels: NDArray[Any]
    decided: NDArray[np.bool_]
    times: NDArray[np.float64]
    probabilities: NDArray[np.float64]


class DynamicStopping(Decoder):
    """Decide as soon as one candidate is probable enough, and abstain at the time limit.

    ``fit`` finds the lowest threshold at which, on held-out trials, at most `error_rate` of the
    decisions are wrong. :meth:`decide` applies it to recorded trials and :class:`CuedDecoder` to a
    stream. scikit-learn wants a label for every trial, so ``predict`` guesses where :meth:`decide`
    abstains.

    Parameters
    ----------
    estimator : estimator or Pipeline
        A classifier with ``predict_proba`` that accepts trials of several lengths. Each look cuts
        the trial before any step sees it. Wrap a fitted one in ``FrozenEstimator``: the trials in
        ``fit`` then only set the threshold, and must be new to it.
    error_rate : float, default=0.1
        The share of decisions that may be wrong; abstentions do not count. It holds on average
        over subjects like those in ``fit``, not for each. It can change after fitting.
    min_time : float, optional
        Seconds of signal at the first look. By default the least that `estimator` accepts.
    decision_time : float, optional
        The time limit in seconds. By default that of `estimator`, or else the whole trial.
    stride : float, default=0.1
        Seconds between looks.
    cv : int, default=5
        Folds that give the held-out probabilities: of whole subjects, or without ids or with
        per-subject front ends, of contiguous runs of each class.
    candidates : list, optional
        The labels that compete. The held-out trials say nothing of another set, so for one the
        threshold is at least ``1 - error_rate``.
    sfreq : float, optional
        Sampling rate in Hz, for arrays. By default that of `estimator`.
    n_jobs : int, optional
        Folds fitted at once.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on all trials, or the one that was frozen.
    look_times_ : list of float
        Seconds of signal at each look in ``fit``.
    error_curve_ : ndarray of shape (n_thresholds, 2)
        Thresholds, and the held-out error rate of each.

    Examples
    --------
    >>> from sklas import FBCCA
    >>> from sklas.datasets import simulate_ssvep
    >>> X, y, _ = simulate_ssvep([8, 11], n_subjects=3, n_repeats=10, strength=3, random_state=0)
    >>> stopper = DynamicStopping(FBCCA({"11.0 Hz": 11, "8.0 Hz": 8}), stride=0.5)
    >>> stops = stopper.fit(X[:40], y[:40]).decide(X[40:])
    >>> bool(stops.times.mean() < 2.0)
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Decoder._parameter_constraints,
        "estimator": [HasMethods(["fit", "predict_proba"])],
        "error_rate": [Interval(Real, 0, 1, closed="neither")],
        "min_time": [POSITIVE, None],
        "stride": [POSITIVE],
        "cv": [TWO_OR_MORE],
        "n_jobs": [Integral, None],
    }
    _live_parameters: ClassVar[tuple[str, ...]] = ("decision_time", "error_rate")

    def __init__(
        self,
        estimator: Any,
        *,
        error_rate: float = 0.1,
        min_time: float | None = None,
        decision_time: float | None = None,
        stride: float = 0.1,
        cv: int = 5,
        candidates: Any = None,
        sfreq: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.error_rate = error_rate
        self.min_time = min_time
        self.decision_time = decision_time
        self.stride = stride
        self.cv = cv
        self.candidates = candidates
        self.sfreq = sfreq
        self.n_jobs = n_jobs

    @property
    def threshold_(self) -> float:
        """The probability at which a candidate is chosen; infinity if none is enough."""
        is_as_in_fit = np.array_equal(self.classes_, self.seen_classes_)
        threshold = lowest_threshold(self.error_curve_, self.error_rate)
        return threshold if is_as_in_fit else max(threshold, 1 - self.error_rate)

    @property
    def times_(self) -> list[float]:
        """Seconds of signal at each look, up to the present ``decision_time``."""
        check_is_fitted(self)
        limit = self.decision_time or self.look_times_[-1]
        if not self.look_times_[0] <= limit <= self.look_times_[-1]:
            raise ValueError(
                f"decision_time={limit!r} s lies outside the looks that set the threshold, "
                f"{self.look_times_[0]:g} to {self.look_times_[-1]:g} s. Fit again."
            )
        return [*(time for time in self.look_times_ if time < limit), limit]

    @property
    def is_time_locked(self) -> bool:
        """True: the looks are counted from the start of a trial."""
        return True

    def decide(self, X: Any) -> Stops:
        """Return each trial's choice, whether it is a decision, and the time that it took.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), Trials or mne.Epochs
        """
        return self._decide(self.check_input(X))

    def _decide(self, trials: Trials) -> Stops:
        chain, times = Chain.of(self.estimator_).with_candidates(self.candidates), self.times_
        threshold, size = self.threshold_, len(trials)
        _check_length(trials, times[-1])
        final, stopped_at = np.empty((size, len(self.classes_))), np.empty(size)
        is_open = np.ones(size, dtype=bool)
        for time in times:
            # A step such as alignment reads a subject's other trials, so it must get them all.
            read = np.ones_like(is_open) if chain.steps else is_open
            final[is_open] = chain.predict_proba(_until(trials[read], time))[is_open[read]]
            stopped_at[is_open] = time
            is_open = final.max(1) < threshold
            if not is_open.any():
                break
        return Stops(self.classes_[final.argmax(1)], ~is_open, stopped_at, final)

    def _score(self, trials: Trials, labels: list[Any]) -> NDArray[np.float64]:
        return np.log(np.maximum(self._decide(trials).probabilities, 1e-300))

    def _fit(self, trials: Trials, y: NDArray[np.intp]) -> None:
        labels = self.seen_classes_[y]
        self.layout_ = min(trials.layouts, key=lambda layout: layout.n_times)
        duration = min(each.n_times / each.rate("DynamicStopping") for each in trials.layouts)
        if any(isinstance(step, Crop) for step in Chain.of(self.estimator).steps):
            raise ValueError(
                "Crop needs whole trials, and DynamicStopping cuts them. Put it outside: "
                "make_pipeline(Crop(...), DynamicStopping(...))."
            )
        is_frozen = isinstance(self.estimator, FrozenEstimator)
        self.estimator_ = self.estimator.estimator if is_frozen else self._fitted(trials, labels)
        chain = Chain.of(self.estimator_)
        self.seen_classes_ = chain.decoder.classes_
        if unknown := sorted(set(labels.tolist()) - set(self.seen_classes_.tolist())):
            advice = "Leave out their trials."
            if are_codes(unknown):
                advice = "If cross_val_predict made these codes, ask it for labels instead."
            raise ValueError(
                f"The labels {unknown} are not among the estimator's candidates, "
                f"{self.seen_classes_.tolist()}. {advice}"
            )
        self.look_times_ = self._look_times(chain, trials, duration)

        if is_frozen:
            confidence, is_wrong = self._leaders(chain, trials, labels)
        else:
            folds = Parallel(self.n_jobs)(
                delayed(self._held_out_leaders)(trials, labels, kept, held)
                for kept, held in self._folds(trials, y)
            )
            confidence, is_wrong = map(np.concatenate, zip(*folds, strict=True))
        self.error_curve_ = error_curve(confidence, is_wrong)
        if np.isinf(self.threshold_):
            warnings.warn(
                f"No threshold keeps error_rate={self.error_rate!r} on the {len(y)} held-out "
                f"trials; the best gives {self.error_curve_[:, 1].min():.2g}. Every trial will end "
                "in an abstention. Allow more errors or more time, or give more trials.",
                stacklevel=3,
            )

    def _look_times(self, chain: Chain, trials: Trials, duration: float) -> list[float]:
        limit = self.decision_time or chain.decision_time or duration
        if limit > (chain.decision_time or limit):
            raise ValueError(
                f"decision_time={limit!r} s is later than the estimator's own, "
                f"{chain.decision_time!r} s. Set that one to None."
            )
        _check_length(trials, limit)
        one_subject = trials[trials.groups == trials.groups[0]][:8]
        return look_times(
            lambda time: chain.predict_proba(_until(one_subject, time)),
            self.min_time,
            limit,
            self.stride,
        )

    def _folds(self, trials: Trials, y: NDArray[np.intp]) -> Any:
        subjects, subject = np.unique(trials.groups, return_inverse=True)
        # A model with a front end for each subject cannot read one that it has not seen.
        is_private = getattr(Chain.of(self.estimator_).decoder, "subject_layouts_", None)
        if len(subjects) > 1 and not is_private:
            return StratifiedGroupKFold(min(self.cv, len(subjects))).split(y, y, subject)
        cells = subject * (y.max() + 1) + y
        if (fewest := np.unique(cells, return_counts=True)[1].min()) < 2:
            raise ValueError(
                "A class has only one trial, so none can be held out to set the threshold. Give "
                "more trials, or wrap a fitted estimator in FrozenEstimator."
            )
        return StratifiedKFold(min(self.cv, fewest)).split(y, cells)

    def _fitted(self, trials: Trials, labels: NDArray[Any]) -> Any:
        return clone(self.estimator).fit(Chain.of(self.estimator).as_input(trials), labels)

    def _held_out_leaders(
        self, trials: Trials, labels: NDArray[Any], kept: NDArray[Any], held: NDArray[Any]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        chain = Chain.of(self._fitted(trials[kept], labels[kept]))
        return self._leaders(chain, trials[held], labels[held])

    def _leaders(
        self, chain: Chain, trials: Trials, labels: NDArray[Any]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the leader's probability, and whether it is wrong: each (n_trials, n_looks)."""
        evidence = np.stack([chain.predict_proba(_until(trials, t)) for t in self.look_times_], 1)
        return evidence.max(2), chain.decoder.classes_[evidence.argmax(2)] != labels[:, None]

    def _as_trials(self, X: Any, subjects: Any = None) -> Trials:
        chain = Chain.of(self.estimator)
        like = getattr(self, "layout_", None)
        if like is None and isinstance(self.estimator, FrozenEstimator):
            like = chain.input_layout()
        sfreq = self.sfreq or getattr(chain.first, "sfreq", None)
        return as_trials(X, sfreq=sfreq, subjects=subjects, like=like)

    def _conform(self, trials: Trials) -> Trials:
        # Our own estimators find their channels, and some take any montage.
        return trials if Chain.of(self.estimator_).reads_trials else super()._conform(trials)

    def _saved_state(self) -> dict[str, Any]:
        # ``estimator_`` holds the same parameters, so the file only says whether it was frozen.
        state = super()._saved_state()
        return state | {"estimator": isinstance(self.estimator, FrozenEstimator)}

    @classmethod
    def _from_saved_state(cls, state: dict[str, Any]) -> Self:
        unfit = FrozenEstimator if state["estimator"] else clone
        return super()._from_saved_state(state | {"estimator": unfit(state["estimator_"])})


def _until(trials: Trials, seconds: float) -> Trials:
    return trials.map(lambda part: part[..., : part.layout.samples(seconds, "A look")])


def _check_length(trials: Trials, limit: float) -> None:
    for layout in trials.layouts:
        if layout.n_times < layout.samples(limit, "decision_time"):
            raise ValueError(
                f"Trials of {layout.duration(layout.n_times)} end before the time limit of "
                f"{limit:g} s. Give longer trials, or lower decision_time."
            )
