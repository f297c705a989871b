"""A fitted estimator or Pipeline, seen as steps followed by a decoder."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklas._data.block import Layout
from sklas._data.channels import find_channels
from sklas._data.montage import used_channels
from sklas._data.trials import Trials
from sklas._estimators.base import Decoder
from sklas._wrappers import steps_of
from sklas.preprocessing import BandPass, Crop, Resample, UnifyMontage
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
    def is_native(self) -> bool:
        """Whether every step is one of ours, so that names, rates and times reach the decoder."""
        return all(map(_is_ours, (*self.steps, self.decoder)))

    def input_layout(self, like: Trials | None = None) -> Layout | None:
        """Return what the first step that remembers it was fitted on."""
        ours = filter(_is_ours, (*self.steps, self.decoder))
        return next(filter(None, (each.input_layout(like) for each in ours)), None)

    def decoder_layout(self, like: Trials) -> Layout | None:
        """Return what the decoder was fitted on, if it is one of ours."""
        if not _is_ours(self.decoder):
            return None
        return self.decoder.input_layout(like) or self.decoder.layout_

    def channels_read(self, source: Trials) -> list[int] | None:
        """Return which of the named channels in `source` are used, in the order of ``fit``."""
        layout = None
        for step in (*self.steps, self.decoder):
            if isinstance(step, UnifyMontage) or getattr(step, "unifies_montages", False):
                return used_channels(source.layout)
            layout = (_is_ours(step) and step.input_layout(source)) or layout
            if not isinstance(step, BandPass | Crop | Resample):
                break
        layout = layout or self.input_layout(source)
        if layout and layout.ch_names:
            return find_channels(source.layout.ch_names or (), layout.ch_names)
        if not self.is_native:
            raise ValueError(
                "This estimator takes plain arrays, so it cannot find channels by name. Give "
                "channels as a number, and push them in the order of fit."
            )
        return None

    @property
    def decision_time(self) -> float | None:
        """The seconds after which the decoder stops reading, if it does."""
        return getattr(self.decoder, "time_limit", None)

    @property
    def reads_trials(self) -> bool:
        """Whether the input can be ``Trials``, and so carry channel names and a rate."""
        return _is_ours(self.first)

    def as_input(self, trials: Trials) -> Any:
        """Return `trials` in the form that the first step takes."""
        return trials if self.reads_trials else np.array(trials)

    def with_candidates(self, candidates: Any) -> Chain:
        """Let other labels compete; with None, the decoder's own. The decoder is left alone."""
        if hasattr(self.decoder, "with_candidates"):
            labels = self.decoder.candidates if candidates is None else candidates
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


def _is_ours(step: Any) -> bool:
    return isinstance(step, Decoder | TrialTransformer)
