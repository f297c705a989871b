"""Controls: could a result be chance, could it be the eyes, and did the words help."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from sklas._constraints import POSITIVE
from sklas._data.channels import electrode
from sklas._data.checks import as_trials, conform
from sklas._data.trials import Trials

_NEAR_EYES = {"FP1", "FPZ", "FP2", "AF7", "AF8", "AF9", "AF10", "F7", "F8", "F9", "F10"}


def chance_threshold(
    y: ArrayLike, *, groups: ArrayLike | None = None, alpha: float = 0.05
) -> float:
    """Return the lowest accuracy that guessing reaches with a probability of at most `alpha`.

    The test is the exact binomial one, against always guessing the commonest class.

    Parameters
    ----------
    y : array-like of shape (n_trials,)
        The labels of the tested trials.
    groups : array-like of shape (n_trials,), optional
        Subjects or recordings. If each holds one class, as with a diagnosis, its trials are one
        guess repeated, so groups are counted in place of trials.
    alpha : float, default=0.05
        The one-sided level.

    Returns
    -------
    float
        An accuracy at or above it is significant. It exceeds 1 if no result could be.

    Examples
    --------
    >>> chance_threshold(["left", "right"] * 10)
    0.75
    """
    if np.ndim(y) != 1 or not np.size(y):
        raise ValueError(f"y must hold the label of each tested trial, got shape {np.shape(y)}.")
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, got {alpha!r}.")
    labels = pd.Series(np.asarray(y))
    n_guesses = len(labels)
    if (
        groups is not None
        and (n_classes := labels.groupby(np.asarray(groups)).nunique()).max() == 1
    ):
        n_guesses = len(n_classes)
    commonest = labels.value_counts(normalize=True).max()
    return float(stats.binom.isf(alpha, n_guesses, commonest) + 1) / n_guesses


def with_random_prototypes(estimator: Any) -> Any:
    """Return an unfitted copy in which random vectors stand in for the sentences' embeddings.

    If it scores as well as `estimator`, the meaning of the words added nothing. The harmonic
    encoder still reads the numbers in its descriptions.

    Parameters
    ----------
    estimator : LaSClassifier, PrimeDecoder, or a pipeline or search that holds one
    """
    control = clone(estimator)
    replacements = {"text_encoder": "random", "lora": False}
    lasts = {name: name.rpartition("__")[2] for name in control.get_params()}
    if "text_encoder" not in lasts.values():
        raise ValueError(
            f"{type(estimator).__name__} reads no text, so it has no prototypes to replace. "
            "Pass a LaSClassifier or a PrimeDecoder."
        )
    return control.set_params(
        **{name: replacements[last] for name, last in lasts.items() if last in replacements}
    )


class EyeBaseline(ClassifierMixin, BaseEstimator):
    """Decode from slow signals near the eyes alone. If that works, a decoder may be doing so too.

    The features are the means of those channels over short spans, relative to their SD in that
    trial, and the classifier is a logistic regression. Give it the same trials as the decoder: it
    should see what the filter let through.

    Parameters
    ----------
    channels : list of str, optional
        By default those present among Fp1, Fpz, Fp2, AF7 to AF10 and F7 to F10.
    span : float, default=0.25
        Seconds in each mean. The default keeps what lies below about 2 Hz.

    Attributes
    ----------
    channels_ : list of str
        The channels that it reads.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "channels": ["array-like", None],
        "span": [POSITIVE],
    }

    def __init__(self, channels: list[str] | None = None, *, span: float = 0.25) -> None:
        self.channels = channels
        self.span = span

    @staticmethod
    def near_eyes(ch_names: list[str] | None) -> list[str]:
        """Return those of `ch_names` that lie near the eyes."""
        return [name for name in ch_names or () if electrode(name) in _NEAR_EYES]

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fit on ``Trials`` or ``Epochs`` with names and a rate, and labels (n_trials,)."""
        self._validate_params()
        trials = as_trials(X)
        layout = trials.layouts[0]
        names = list(layout.ch_names or ())
        channels = self.near_eyes(names) if self.channels is None else list(self.channels)
        if not channels:
            raise ValueError(
                f"No channel is known to lie near the eyes; the names are {names}. Give the data "
                "as Trials with ch_names, or choose with EyeBaseline(channels=...)."
            )
        self.channels_, self.layout_ = channels, layout
        self.classifier_ = LogisticRegression(C=0.1, max_iter=1000).fit(self._features(trials), y)
        self.classes_ = self.classifier_.classes_
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a label for each trial, of shape (n_trials,)."""
        check_is_fitted(self)
        return self.classifier_.predict(self._features(as_trials(X, like=self.layout_)))

    def _features(self, trials: Trials) -> NDArray[np.float64]:
        data = np.array(conform(trials, self.layout_)[:, self.channels_], dtype=float)
        data -= data.mean(2, keepdims=True)
        # Scaling each feature instead would amplify what a high-pass filter has removed.
        data /= data.std((1, 2), keepdims=True).clip(min=np.finfo(float).tiny)
        n_spans = max(2, data.shape[2] // self.layout_.samples(self.span, "span"))
        return np.hstack([part.mean(2) for part in np.array_split(data, n_spans, axis=2)])
