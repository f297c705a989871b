"""Labels, and how they find their descriptions."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray


def sorted_labels(labels: Iterable[Any], name: str) -> NDArray[Any]:
    """Return labels as a sorted array, refusing repeats and mixed types."""
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise ValueError(f"{name} must be a list of labels, got {labels!r}.")
    listed = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"{name} must list one or more labels, each once, got {listed}.")
    try:
        return np.array(sorted(listed))
    except TypeError:
        raise ValueError(f"{name} mixes text and numbers: {listed}. Use one kind.") from None


def are_codes(labels: list[Any]) -> bool:
    """Tell whether sorted labels are 0..K-1, which scikit-learn and MOABB put in place of names."""
    return labels == list(range(len(labels)))


def code_names(mapping: Mapping[Any, Any], labels: list[Any], name: str) -> dict[Any, Any]:
    """Return the key of `mapping` that each code stands for; nothing if labels are keys.

    A user's own indices look just like scikit-learn's codes, so code i is key i only when the keys
    are in sorted order and both readings agree.

    Parameters
    ----------
    mapping : mapping
        From labels to descriptions or frequencies.
    labels : list
        The sorted classes seen in ``fit``.
    name : str
        The parameter that holds `mapping`, for messages.
    """
    keys = list(mapping)
    if all(label in mapping for label in labels):
        if (
            are_codes(labels)
            and len(keys) > len(labels)
            and all(isinstance(k, Integral) for k in keys)
        ):
            warnings.warn(
                f"{name} has more keys than the labels {labels}. If scikit-learn made these codes "
                "from other numbers, they now find the wrong entries; string labels are safe.",
                stacklevel=2,
            )
        return {}
    if not are_codes(labels):
        raise _missing(mapping, labels, name)
    in_order = sorted_labels(keys, name).tolist()
    if keys != in_order or len(keys) != len(labels):
        raise ValueError(
            f"The labels {labels} are not keys of {name}, which has {keys}. If scikit-learn or "
            f"MOABB replaced your labels with these codes, give {name} exactly one entry for each "
            f"class, in sorted order: {in_order}. If they are your own, use them as its keys."
        )
    return dict(zip(labels, keys, strict=True))


def look_up(
    mapping: Mapping[Any, Any], labels: list[Any], names: Mapping[Any, Any], name: str
) -> list[Any]:
    """Return each label's entry, reading codes through the `names` found by `code_names`."""
    keys = [names[k] if k in names and names[k] in mapping else k for k in labels]
    if any(key not in mapping for key in keys):
        raise _missing(mapping, keys, name)
    return [mapping[key] for key in keys]


def _missing(mapping: Mapping[Any, Any], labels: list[Any], name: str) -> ValueError:
    missing = [label for label in labels if label not in mapping]
    return ValueError(f"{name} has no entry for {missing}; its keys are {list(mapping)}. Add one.")
