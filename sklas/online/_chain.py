"""A fitted estimator or Pipeline, seen as steps followed by a decoder."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklas._data.block import Layout
from sklas._data.trials import Trials
from sklas._estimators.base import Decoder
from sklas._wrappers import steps_of
from sklas.preprocessing._base import TrialTransformer


@dataclass(frozen=True)
class Chain:
    """Transformers, and the classifier that follows them."""

    steps: tuple[Any, ...]
    decoder: Any

    @classmethod
    def of(cls, *estimators: Any) -> Chain:
        """Open up pipelines, frozen estimators and searches, however they are nested."""
        *steps, decoder = (step for each in estimators for step in steps_of(each))
        if not hasattr(decoder, "predict_proba"):
            raise ValueError(
                "The estimator must be, or end in, a classifier with predict_proba, got "
                f"{type(decoder).__name__}. Open a saved model with sklas.load."
            )
        return cls(tuple(steps), decoder)

    @property
    def first(self) -> Any:
        """The estimator that takes the input."""
        return self.steps[0] if self.steps else self.decoder

    @property
    def layout(self) -> Layout | None:
        """What the decoder was fitted on, if it is one of ours."""
        return _fitted_layout(self.decoder)

    @property
    def input_layout(self) -> Layout | None:
        """What the first step that remembers it was fitted on."""
        return next(filter(None, map(_fitted_layout, (*self.steps, self.decoder))), None)

    @property
    def decision_time(self) -> float | None:
        """The seconds after which the decoder stops reading, if it does."""
        return getattr(self.decoder, "decision_time", None)

    @property
    def reads_trials(self) -> bool:
        """Whether the input can be ``Trials``, and so carry channel names and a rate."""
        return isinstance(self.first, Decoder | TrialTransformer)

    def as_input(self, trials: Trials) -> Any:
        """Return `trials` in the form that the first step takes."""
        return trials if self.reads_trials else np.array(trials)

    def with_candidates(self, candidates: Any) -> Chain:
        """Let other labels compete; with None, the decoder's own. The decoder is left alone."""
        if hasattr(self.decoder, "with_candidates"):
            labels = self.decoder.classes_ if candidates is None else candidates
            return replace(self, decoder=self.decoder.with_candidates(labels))
        if candidates is not None and sorted(candidates) != self.decoder.classes_.tolist():
            raise ValueError(
                f"{type(self.decoder).__name__} has a fixed set of classes. Leave out candidates, "
                "or use a decoder from sklas."
            )
        return self

    def predict_proba(self, trials: Trials) -> NDArray[np.float64]:
        """Return probabilities of shape (n_trials, n_candidates)."""
        X = self.as_input(trials)
        for step in self.steps:
            X = step.transform(X)
        return self.decoder.predict_proba(X)


def _fitted_layout(estimator: Any) -> Layout | None:
    # PRIME's own layout is the template that it maps every montage to.
    return getattr(estimator, "source_layout_", None) or getattr(estimator, "layout_", None)
