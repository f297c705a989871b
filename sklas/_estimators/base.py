"""What every decoder shares: it scores trials against a set of candidates, and that set is data."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import validate_parameter_constraints
from sklearn.utils.validation import check_is_fitted

from sklas._constraints import POSITIVE
from sklas._data.block import Layout
from sklas._data.checks import as_trials, conform
from sklas._data.labels import sorted_labels
from sklas._data.targets import encode_labels
from sklas._data.trials import Trials
from sklas._estimators import saving
from sklas._signal.calibration import fit_temperature, temperature_at
from sklas._training.runtime import resolve_device


class Decoder(ClassifierMixin, TransformerMixin, BaseEstimator):
    """The base of all decoders. A subclass writes ``_fit`` and ``_score``.

    Attributes
    ----------
    seen_classes_ : ndarray of shape (n_classes,)
        The sorted labels in ``fit``.
    layout_ : Layout
        The channels, rate and length that the model reads.
    temperatures_ : dict
        From a number of samples read to the temperature of ``predict_proba``.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"subjects": True}
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "candidates": ["array-like", set, None],
        "decision_time": [POSITIVE, None],
        "sfreq": [POSITIVE, None],
        "device": [str, torch.device],
    }
    # Parameters that take effect without a new fit, and so are checked at predict too.
    _live_parameters: ClassVar[tuple[str, ...]] = ("decision_time",)

    candidates: Any
    decision_time: float | None
    sfreq: float | None
    device: str | torch.device
    seen_classes_: NDArray[Any]
    layout_: Layout
    temperatures_: dict[int, float]

    def fit(self, X: Any, y: ArrayLike | None = None, subjects: ArrayLike | None = None) -> Self:
        """Fit a fresh model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), Trials or mne.Epochs
            The recordings, in any unit.
        y : array-like of shape (n_trials,)
            Class labels: strings or whole numbers.
        subjects : array-like of shape (n_trials,), optional
            Who each trial came from, if `X` does not say. Inner validation keeps subjects whole.
        """
        self._validate_params()
        with self._transaction(self._kept_by_fit()) as fresh:
            trials = fresh._as_trials(X, subjects)
            fresh.seen_classes_, codes = fresh._encode_labels(y, len(trials))
            fresh.temperatures_ = {}
            fresh._fit(trials, codes)
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels that compete, sorted: ``candidates``, or else those seen in ``fit``."""
        check_is_fitted(self)
        if self.candidates is None:
            return self.seen_classes_
        return sorted_labels(self.candidates, "candidates")

    @property
    def n_features_in_(self) -> int:
        """The number of channels, or of features for 2-D input."""
        check_is_fitted(self)
        return self.layout_.n_channels

    @property
    def is_time_locked(self) -> bool:
        """Whether scores depend on when a trial starts after its stimulus."""
        return False

    @property
    def time_limit(self) -> float | None:
        """The seconds of a trial after which prediction stops reading, if it does."""
        return self.decision_time

    @property
    def unifies_montages(self) -> bool:
        """Whether it interpolates missing channels and resamples, instead of refusing."""
        return False

    def input_layout(self, like: Trials | None = None) -> Layout | None:
        """Return the layout of the trials in ``fit``, or None if they had no one layout.

        Where it depends on the subject or the dataset, those of the first trial in `like` choose.
        """
        check_is_fitted(self)
        return self.layout_

    def with_candidates(self, candidates: Any) -> Self:
        """Return a view of this model, sharing its weights, in which other labels compete."""
        view = self._view()
        view.candidates = candidates
        return view

    def similarity(self, X: Any) -> NDArray[np.float64]:
        """Score each trial against each of ``classes_``.

        Parameters
        ----------
        X : array of shape (n_trials, n_channels, n_times), Trials or mne.Epochs

        Returns
        -------
        ndarray of shape (n_trials, n_candidates)
        """
        return self._contest(self.check_input(X), self.classes_.tolist())

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return :meth:`similarity`, or for two candidates the second's lead: (n_trials,)."""
        scores = self.similarity(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the best candidate for each trial, of shape (n_trials,)."""
        best = self.similarity(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return calibrated probabilities, of shape (n_trials, n_candidates)."""
        trials = self.check_input(X)
        scores = self._contest(trials, self.classes_.tolist())
        temperatures = trials.per_trial(lambda layout: self._temperature(layout.n_times))
        return softmax(scores / temperatures[:, None], axis=1)

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Return the scores of :meth:`similarity` as features."""
        return self.similarity(X)

    def check_input(self, X: Any) -> Trials:
        """Return `X` as the model reads it: checked, in its channel order, up to the decision."""
        check_is_fitted(self)
        live = {name: getattr(self, name) for name in self._live_parameters}
        validate_parameter_constraints(self._parameter_constraints, live, type(self).__name__)
        return self._until_decision(self._conform(self._as_trials(X)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one safetensors file, atomically. :func:`sklas.load` reads it."""
        self._check_saveable()
        saving.save(self, path)

    def _fit(self, trials: Trials, y: NDArray[np.intp]) -> None:
        """Set ``layout_`` and all other fitted state; `y` indexes ``seen_classes_``."""
        raise NotImplementedError

    def _score(self, trials: Trials, labels: list[Any]) -> NDArray[np.float64]:
        """Return scores of shape (n_trials, n_labels) for checked trials."""
        raise NotImplementedError

    def _competing(self, trials: Trials, labels: list[Any]) -> NDArray[np.bool_]:
        """Tell which labels each trial may get, in a shape that broadcasts to the scores'."""
        return np.array(True)

    def _contest(self, trials: Trials, labels: list[Any]) -> NDArray[np.float64]:
        return np.where(self._competing(trials, labels), self._score(trials, labels), -np.inf)

    def _as_trials(self, X: Any, subjects: Any = None) -> Trials:
        fitted = getattr(self, "layout_", None)
        return as_trials(X, sfreq=self.sfreq, subjects=subjects, like=fitted)

    def _conform(self, trials: Trials) -> Trials:
        return conform(trials, self.layout_)

    def _until_decision(self, trials: Trials) -> Trials:
        if (seconds := self.time_limit) is None:
            return trials
        return trials.map(lambda part: part[..., : part.layout.samples(seconds, "decision_time")])

    def _encode_labels(self, y: Any, n_trials: int) -> tuple[NDArray[Any], Any]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "For Epochs, the event codes are epochs.events[:, 2]."
            )
        classes, codes = encode_labels(y, n_trials)
        if len(classes) < 2:
            raise ValueError(f"y has only one class, {classes.tolist()}. A decoder needs two.")
        return classes, codes

    def _seen_columns(self, labels: list[Any]) -> list[int]:
        """Return where `labels` stand among the classes seen in ``fit``."""
        seen = self.seen_classes_.tolist()
        if unseen := [label for label in labels if label not in seen]:
            raise ValueError(
                f"{type(self).__name__} can only score the classes that it was fitted on, {seen}, "
                f"not {unseen}. Refit with them, or describe them to a LaSClassifier."
            )
        return [seen.index(label) for label in labels]

    def _calibrate(self, trials: Trials, y: NDArray[np.intp], lengths: list[int]) -> None:
        """Fit a temperature on held-out trials, read up to each of `lengths` samples."""
        labels = self.seen_classes_.tolist()
        self.temperatures_ = self.temperatures_ | {
            length: fit_temperature(self._score(trials[..., :length], labels), y)[0]
            for length in lengths
        }

    def _temperature(self, n_times: int) -> float:
        return temperature_at(self.temperatures_, n_times)

    @property
    def _device(self) -> torch.device:
        return resolve_device(self.device)

    def _kept_by_fit(self) -> list[str]:
        return [name for name in vars(self) if not name.endswith("_")]

    def _view(self, names: list[str] | None = None) -> Self:
        view = object.__new__(type(self))
        view.__dict__.update({name: vars(self)[name] for name in names or vars(self)})
        return view

    @contextmanager
    def _transaction(self, kept: list[str] | None = None) -> Iterator[Self]:
        """Yield a stand-in whose state this estimator takes over if the block succeeds."""
        stand_in = self._view(kept)
        yield stand_in
        self.__dict__ = stand_in.__dict__

    def _check_saveable(self) -> None:
        check_is_fitted(self)

    def _saved_state(self) -> dict[str, Any]:
        """Return parameters and fitted attributes, as values that the file format holds."""
        state = self.get_params(deep=False) | {k: v for k, v in vars(self).items() if k[-1] == "_"}
        if state.get("candidates") is not None:
            state["candidates"] = list(state["candidates"])
        return state

    @classmethod
    def _from_saved_state(cls, state: dict[str, Any]) -> Self:
        estimator = cls(**{name: value for name, value in state.items() if name[-1] != "_"})
        estimator.__dict__.update({name: value for name, value in state.items() if name[-1] == "_"})
        return estimator

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(copy.copy(state))
        was_on_gpu = str(getattr(self, "device", "")).startswith("cuda")
        if was_on_gpu and self.__sklearn_is_fitted__() and not torch.cuda.is_available():
            self.device = "auto"

    def __sklearn_is_fitted__(self) -> bool:
        return "seen_classes_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
