"""Reading MNE's containers."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BRAIN_CHANNELS = {"eeg", "seeg", "ecog", "dbs", "csd", "mag", "grad"}


def is_mne(value: Any, kind: str) -> bool:
    """Tell whether `value` is a ``"BaseEpochs"`` or a ``"BaseRaw"``, without importing MNE."""
    return "mne" in sys.modules and any(base.__name__ == kind for base in type(value).__mro__)


def good_channels(info: Any) -> list[int]:
    """Return the positions of the brain channels that are not marked bad."""
    types = info.get_channel_types()
    # "misc" is MNE's default type, so it is signal when nothing else is.
    wanted = _BRAIN_CHANNELS if _BRAIN_CHANNELS.intersection(types) else {"misc"}
    named = enumerate(zip(info["ch_names"], types, strict=True))
    picks = [i for i, (name, kind) in named if kind in wanted and name not in info["bads"]]
    if not picks:
        raise ValueError(
            f"The recording has no good EEG or sEEG channel: its types are {sorted(set(types))} "
            f"and {len(info['bads'])} are marked bad. Correct the types with set_channel_types."
        )
    return picks


def describe_channels(info: Any, picks: list[int]) -> dict[str, Any]:
    """Return the rate, names and positions of picked channels, as keywords of ``Trials``."""
    return {
        "sfreq": info["sfreq"],
        "ch_names": [info["ch_names"][i] for i in picks],
        "positions": np.array([info["chs"][i]["loc"][:3] for i in picks]),
    }


def read_epochs(epochs: Any) -> tuple[NDArray[Any], dict[str, Any]]:
    """Return the signal of ``mne.Epochs``, and its details as keywords of ``Trials``."""
    if not is_mne(epochs, "BaseEpochs"):
        raise ValueError(f"Expected mne.Epochs, got {type(epochs).__name__}. Use Trials(array).")
    picks = good_channels(epochs.info)
    data = epochs.get_data(copy=False, verbose="error")
    if len(picks) < data.shape[1]:
        data = data[:, picks]
    details = describe_channels(epochs.info, picks) | {"tmin": epochs.tmin}
    if epochs.metadata is not None and "subject" in epochs.metadata:
        details["subjects"] = epochs.metadata["subject"].to_numpy()
    return data, details
