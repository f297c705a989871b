"""Simulated tasks that change the power of ongoing rhythms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from sklas.datasets._background import Dataset, Head, simulate
from sklas.prompts import MOTOR_IMAGERY, fill

_MOTOR_CHANNELS = "FC3 FCz FC4 C5 C3 C1 Cz C2 C4 C6 CP3 CPz CP4 Pz".split()
_MOTOR_SOURCES = {"left hand": "C4", "right hand": "C3", "feet": "Cz", "tongue": "FC5"}
_EMOTION_CHANNELS = "Fp1 Fp2 F7 F3 Fz F4 F8 T7 Cz T8 P3 P4 O1 O2".split()
_EMOTION_SOURCES = {"negative": "F4", "neutral": "Pz", "positive": "F3"}


def simulate_motor_imagery(
    classes: Sequence[str] = ("left hand", "right hand"),
    *,
    n_subjects: int = 6,
    n_repeats: int = 30,
    sfreq: float = 128.0,
    duration: float = 2.0,
    strength: float = 1.0,
    random_state: int | None = None,
) -> Dataset:
    """Simulate motor imagery at 14 central electrodes, in microvolts.

    Imagining a movement damps the mu and beta rhythms of its own patch of cortex. The patch, the
    rhythms' frequencies, and the depth and latency of the effect vary by subject, and it lies in
    1/f noise and alpha.

    Parameters
    ----------
    classes : sequence of str
        Among ``"left hand"``, ``"right hand"``, ``"feet"`` and ``"tongue"``.
    n_subjects, n_repeats : int, default=6 and 30
        Subjects, and trials of each class for each.
    sfreq, duration : float, default=128.0 and 2.0
        The rate in Hz and the length of a trial in seconds, from the cue.
    strength : float, default=1.0
        A factor on the damping.
    random_state : int, optional
        The seed.

    Returns
    -------
    Dataset
        ``X, y, prompts``.
    """
    if unknown := sorted(set(classes) - set(_MOTOR_SOURCES)):
        raise ValueError(f"classes must be among {list(_MOTOR_SOURCES)}, got {unknown}.")
    prompts = fill(classes, MOTOR_IMAGERY[1])
    sizes = n_subjects, n_repeats, sfreq, duration, strength, random_state
    return _damped_rhythms("motor imagery", prompts, _MOTOR_SOURCES, _MOTOR_CHANNELS, *sizes)


def simulate_emotion(
    *,
    n_subjects: int = 6,
    n_repeats: int = 20,
    sfreq: float = 128.0,
    duration: float = 2.0,
    strength: float = 1.0,
    random_state: int | None = None,
) -> Dataset:
    """Simulate negative, neutral and positive states as asymmetries of frontal and parietal alpha.

    It is a caricature that exercises a model, and says nothing about real emotion. The parameters
    and the result are those of :func:`simulate_motor_imagery`.
    """
    prompts = fill(list(_EMOTION_SOURCES), "The participant feels a {label} emotion.")
    sizes = n_subjects, n_repeats, sfreq, duration, strength, random_state
    return _damped_rhythms("emotion", prompts, _EMOTION_SOURCES, _EMOTION_CHANNELS, *sizes)


def _damped_rhythms(
    name: str,
    prompts: dict[str, Any],
    sources: dict[str, str],
    ch_names: Sequence[str],
    n_subjects: int,
    n_repeats: int,
    sfreq: float,
    duration: float,
    strength: float,
    random_state: int | None,
) -> Dataset:
    rng = np.random.default_rng(random_state)
    labels = np.array(list(prompts))

    def record(subject: int, y: NDArray[Any]) -> tuple[NDArray[Any], Sequence[str]]:
        head = Head(ch_names, sfreq, duration, rng)
        signal = head.background(len(y))
        latency = rng.normal(0.35, 0.08) + rng.normal(0, 0.08, (len(y), 1))
        depth = 0.6 * strength * rng.lognormal(0, 0.25) * rng.lognormal(0, 0.3, (len(y), 1))
        damping = np.exp(-depth * expit((head.times - latency) / 0.08))
        for label, electrode in sources.items():
            mu = head.rhythm(len(y), head.alpha + 0.5, 1.0)
            wave = 0.8 * mu + 0.4 * head.rhythm(len(y), 2 * head.alpha + 1, 2.5)
            wave *= np.where(labels[y, None] == label, damping, 1) * rng.lognormal(0, 0.15)
            signal += head.pattern(electrode)[:, None] * wave[:, None]
        return signal, ch_names

    sizes: dict[str, Any] = {"n_subjects": n_subjects, "n_repeats": n_repeats, "sfreq": sfreq}
    return simulate(name, labels.tolist(), prompts, record, rng=rng, **sizes)
