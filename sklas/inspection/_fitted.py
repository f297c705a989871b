"""The checks that every inspection makes of its estimator and labels."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from sklas._data.targets import encode_labels
from sklas._wrappers import last_step


def decoder_with(attribute: str, estimator: Any, X: Any = None) -> tuple[Any, Any]:
    """Return the fitted decoder in `estimator`, which must have `attribute`, and its input."""
    check_is_fitted(estimator)
    decoder, X = last_step(estimator, X)
    if not hasattr(decoder, attribute):
        kind = "a PrimeDecoder" if attribute in ("attention", "queries") else "a network"
        if hasattr(decoder, "model_"):
            kind = "its model_, which FineTune and ProLIP tune and the other heads only read"
        raise ValueError(f"{type(decoder).__name__} has no {attribute} to inspect. Pass {kind}.")
    return decoder, X


def columns_of(decoder: Any, y: ArrayLike, n_trials: int) -> NDArray[np.intp]:
    """Return where each trial's label stands in ``classes_``."""
    labels, codes = encode_labels(y, n_trials)
    candidates = decoder.classes_.tolist()
    if unknown := [label for label in labels.tolist() if label not in candidates]:
        raise ValueError(
            f"The labels {unknown} are not among the candidates, {candidates}. Leave those trials "
            "out, or use with_candidates."
        )
    return np.array([candidates.index(label) for label in labels.tolist()])[codes]
