"""The check that ``y`` passes on its way to an estimator."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d


def encode_labels(y: Any, n_trials: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the sorted classes in `y`, and the position of each trial's label among them."""
    if isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1:
        y = np.array(y, dtype=object)  # NumPy would turn a NaN among strings into a class "nan".
    labels = column_or_1d(np.asarray(y) if hasattr(y, "to_numpy") else y, warn=True)
    if len(labels) != n_trials:
        raise ValueError(
            f"X has {n_trials} trials but y has {len(labels)} labels. If MNE dropped bad epochs, "
            "take the labels from the Epochs after drop_bad()."
        )
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        odd = [i for i, label in enumerate(labels) if not isinstance(label, Real)]
        if odd:
            first = next(i for i, label in enumerate(labels) if not isinstance(label, str))
            raise ValueError(
                f"Unknown label type: trial {first} has the label {labels[first]!r}. Give every "
                "trial a string, or every trial a whole number."
            )
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        trial = np.flatnonzero(~np.isfinite(labels))[0]
        raise ValueError(f"y contains NaN or infinity at trial {trial}. Drop unlabelled trials.")
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise ValueError(
            f"Unknown label type: scikit-learn takes continuous labels such as "
            f"{labels[labels % 1 != 0][0]:g} for a regression target. Use strings; "
            "sklas.prompts.from_frequencies makes labels and prompts from frequencies."
        )
    return np.unique(labels, return_inverse=True)
