"""Public datasets, through MOABB."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from typing import Any

import numpy as np

from sklas._data.trials import Trials
from sklas.datasets._background import Dataset
from sklas.prompts import MOTOR_IMAGERY, SSVEP, fill


def load_moabb(
    dataset: Any,
    subjects: Sequence[int] | None = None,
    *,
    paradigm: Any = None,
    **options: Any,
) -> Dataset:
    """Load a MOABB dataset with its labels, subjects and channel names. It may be downloaded.

    Parameters
    ----------
    dataset : str or moabb dataset
        Such as ``"BNCI2014_001"``.
    subjects : sequence of int, optional
        By default all.
    paradigm : moabb paradigm, optional
        By default the one for the dataset's task, with all of its classes.
    **options
        Keywords for that default paradigm, such as ``fmin``, ``fmax``, ``tmin``, ``tmax``,
        ``events`` and ``resample``.

    Returns
    -------
    Dataset
        ``X, y, prompts``. `X` is in volts; the prompts are a template filled with each label.
    """
    dataset = find_moabb_dataset(dataset) if isinstance(dataset, str) else dataset

    from moabb import paradigms

    if paradigm is None:
        kinds = {
            "imagery": paradigms.MotorImagery,
            "ssvep": paradigms.SSVEP,
            "p300": paradigms.P300,
        }
        if dataset.paradigm not in kinds:
            raise ValueError(f"Pass paradigm= for a dataset whose task is {dataset.paradigm!r}.")
        if dataset.paradigm != "p300":
            events = list(options.pop("events", dataset.event_id))
            options = {"events": events, "n_classes": len(events)} | options
        paradigm = kinds[dataset.paradigm](**options)
    elif options:
        raise ValueError(f"Give {sorted(options)} to the paradigm itself, or leave paradigm out.")

    chosen = None if subjects is None else list(subjects)
    epochs, labels, metadata = paradigm.get_data(dataset, chosen, return_epochs=True)
    trials = Trials.from_epochs(epochs, subjects=metadata["subject"], dataset=dataset.code)
    y = np.asarray(labels, dtype=str)
    return Dataset(
        trials, y, {label: _describe(label, dataset.paradigm) for label in np.unique(y).tolist()}
    )


def find_moabb_dataset(name: str) -> Any:
    """Return the MOABB dataset of this name, in any letter case."""
    try:
        from moabb.datasets.utils import dataset_list
    except ImportError as error:
        raise ImportError("Public datasets come through MOABB: pip install moabb") from error

    known = {kind.__name__.lower(): kind for kind in dataset_list}
    if name.lower() not in known:
        near = [known[each].__name__ for each in difflib.get_close_matches(name.lower(), known)]
        raise ValueError(f"MOABB has no dataset {name!r}. The nearest names are {near}.")
    return known[name.lower()]()


def _describe(label: str, task: str) -> str:
    template = "An EEG trial of this kind: {label}."
    if label == "rest":
        template = "The participant is at {label}."
    elif task in ("imagery", "ssvep"):
        template = MOTOR_IMAGERY[1] if task == "imagery" else SSVEP[0]
    return fill([label], template)[label]
