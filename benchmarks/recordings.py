"""The real recordings behind the benchmarks, and the protocols' views of them.

They come from the folder in ``SKLAS_DATA``, or else through MOABB where it has them.
"""

import json
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sklas import Trials
from sklas.datasets import load_moabb
from sklas.preprocessing import BandPass
from sklas.prompts import from_frequencies

HANDS = {
    "left_hand": "The participant imagines moving the left hand.",
    "right_hand": "The participant imagines moving the right hand.",
}
_MOABB = {
    "physionet_mi": ("PhysionetMI", {"events": list(HANDS), "fmin": 0.1, "fmax": 79, "tmax": 4}),
    "bci_iv_2b": ("BNCI2014_004", {"fmin": 4, "fmax": 40, "tmax": 4}),
    "nakanishi2015": ("Nakanishi2015", {"fmin": 5, "fmax": 45, "tmax": 4}),
    "kalunga2016": ("Kalunga2016", {"fmin": 1, "fmax": 100, "tmin": -2, "tmax": 3}),
}
_NAKANISHI_ORDER = [first + step for first in (9.25, 9.75, 10.25, 10.75) for step in (0, 2, 4)]


class Recordings(NamedTuple):
    X: Trials
    y: np.ndarray
    part: np.ndarray
    """Each trial's block, run or day."""


def load(name, n_subjects=None):
    """Return a dataset with class names as labels."""
    if "SKLAS_DATA" not in os.environ:
        return _from_moabb(name, n_subjects)
    folder = Path(os.environ["SKLAS_DATA"]) / name
    about = json.loads((folder / "dataset.json").read_text(encoding="utf-8"))
    details = {key: about[key] for key in ("sfreq", "ch_names", "tmin")}
    trials, y, parts = [], [], []
    for path in sorted(folder.glob("sub-*.npz"))[:n_subjects]:
        with np.load(path) as file:
            trials.append(Trials(file["X"], subjects=int(path.stem[4:]), dataset=name, **details))
            y.append(np.array(about["class_names"])[file["y"]])
            parts.append(next(file[key] for key in ("block", "session", "run") if key in file))
    return Recordings(Trials.concat(trials), np.concatenate(y), np.concatenate(parts))


def motor_imagery(band, name="physionet_mi", n_subjects=None):
    """Return hand imagery in a band: (0.3, 40) Hz is MI-wide and (8, 30) Hz is MI-motor."""
    X, y, part = load(name, n_subjects)
    return Recordings(BandPass(*band).transform(X), y, part)


def ssvep(n_subjects=None):
    """Return nakanishi2015 from sample 35, after the visual latency."""
    X, y, part = load("nakanishi2015", n_subjects)
    return Recordings(X[..., 35:], y, part)


def ssvep_prompts(phases=True):
    """Return the prompts of nakanishi2015."""
    return from_frequencies(_NAKANISHI_ORDER, np.arange(12) // 3 * 90 if phases else None)[1]


def frequencies(y):
    """Return ``freqs`` for labels such as "9.25 Hz"."""
    return {label: float(label[:-3]) for label in np.unique(y).tolist() if label.endswith("Hz")}


def _from_moabb(name, n_subjects):
    if name not in _MOABB:
        raise SystemExit(f"MOABB lacks {name}. Set SKLAS_DATA to a folder that holds it.")
    moabb_name, options = _MOABB[name]
    X, y, _ = load_moabb(moabb_name, n_subjects and range(1, n_subjects + 1), **options)
    y = np.array([f"{label} Hz" if label[0].isdigit() else label for label in y])
    # A trial's rank within its subject and class stands for its block, or in fifths for its day.
    part = np.zeros(len(y), dtype=int)
    for subject, label in set(zip(X.subjects, y, strict=True)):
        members = (X.subjects == subject) & (y == label)
        ranks = np.arange(members.sum())
        part[members] = ranks * 5 // len(ranks) + 1 if name == "bci_iv_2b" else ranks
    return Recordings(X.with_layout(dataset=name, tmin=0.0), y, part)
