"""What the transformers share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from sklas._data.block import Layout
from sklas._data.checks import as_trials, chunks, in_order_of, reference_layout
from sklas._data.trials import Trials


class TrialTransformer(TransformerMixin, BaseEstimator):
    """A step that also works unfitted. A subclass writes ``_transform`` for one layout."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {}

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the rate and start time, which bare arrays are later taken to have."""
        self._validate_params()
        self.layout_ = reference_layout(as_trials(X, sfreq=getattr(self, "sfreq", None)))
        return self

    def transform(self, X: Any) -> Trials:
        """Transform an array of shape (n_trials, n_channels, n_times), ``Epochs`` or ``Trials``."""
        self._validate_params()
        return self._as_trials(X).map(self._transform)

    def input_layout(self, like: Trials | None = None) -> Layout | None:
        """Return the layout of the trials in ``fit``, or None before it."""
        return getattr(self, "layout_", None)

    def _as_trials(self, X: Any, subjects: Any = None) -> Trials:
        fitted, sfreq = self.input_layout(), getattr(self, "sfreq", None)
        # A later step from another library cannot find channels by name.
        return in_order_of(as_trials(X, sfreq=sfreq, subjects=subjects, like=fitted), fitted)

    def _transform(self, trials: Trials) -> Trials:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


def apply_in_chunks(
    trials: Trials, function: Callable[[NDArray[Any]], NDArray[Any]]
) -> NDArray[Any]:
    """Apply `function` to float64 pieces of one layout. Narrower input gives float32."""
    result = None
    for positions, part in chunks(trials):
        data = np.asarray(part)
        values = function(data.astype(float, copy=False))
        if result is None:
            result = np.empty((len(trials), *values.shape[1:]), np.result_type(data, np.float32))
        result[positions] = values
    assert result is not None
    return result
