"""Simulated steady-state visual evoked potentials."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklas.datasets._background import Dataset, Head, simulate
from sklas.prompts import from_frequencies

_CHANNELS = ("Pz", "PO5", "PO3", "POz", "PO4", "PO6", "O1", "Oz", "O2")


def simulate_ssvep(
    freqs: ArrayLike = (8.0, 9.0, 10.0, 11.0, 12.0, 13.0),
    phases: ArrayLike | None = None,
    *,
    n_subjects: int = 6,
    n_repeats: int = 6,
    sfreq: float = 250.0,
    duration: float = 2.0,
    strength: float = 1.0,
    phase_locked: bool = True,
    random_state: int | None = None,
) -> Dataset:
    """Simulate flicker responses at nine occipital electrodes, in microvolts.

    Each response has three harmonics. Its sources, size and latency (about 0.13 s) vary by subject,
    and it lies in 1/f noise and alpha.

    Parameters
    ----------
    freqs : array-like of shape (n_classes,)
        Flicker frequencies in Hz.
    phases : array-like of shape (n_classes,), optional
        Flicker phases in degrees, which the prompts then state; by default 0.
    n_subjects, n_repeats : int, default=6
        Subjects, and blocks for each. A block has one trial of every class.
    sfreq, duration : float, default=250.0 and 2.0
        The rate in Hz and the length of a trial in seconds, from flicker onset.
    strength : float, default=1.0
        A factor on the response.
    phase_locked : bool, default=True
        With False, each trial starts at a random phase.
    random_state : int, optional
        The seed.

    Returns
    -------
    Dataset
        ``X, y, prompts``. Labels read like ``"8.0 Hz"``.
    """
    labels, prompts = from_frequencies(freqs, phases)
    rates = np.asarray(freqs, dtype=float)
    angles = np.zeros(len(rates)) if phases is None else np.radians(np.asarray(phases, float))
    rng = np.random.default_rng(random_state)

    def record(subject: int, y: NDArray[Any]) -> tuple[NDArray[Any], Sequence[str]]:
        head = Head(_CHANNELS, sfreq, duration, rng)
        signal = head.background(len(y))
        since = head.times - rng.normal(0.13, 0.008) - rng.normal(0, 0.002, (len(y), 1))
        start = angles[y] if phase_locked else rng.uniform(0, 2 * np.pi, len(y))
        cycle = 2 * np.pi * rates[y, None] * since + start[:, None]
        size = 0.3 * strength * rng.lognormal(0, 0.25) * rng.lognormal(0, 0.15, (len(y), 1))
        for harmonic in (1, 2, 3):
            wave = np.sin(harmonic * cycle + rng.normal(0, 0.3)) * np.clip(since / 0.1, 0, 1)
            wave *= size / harmonic * (harmonic * rates[y, None] < sfreq / 2)
            signal += head.pattern("Oz")[:, None] * wave[:, None]
        return signal, _CHANNELS

    sizes: dict[str, Any] = {"n_subjects": n_subjects, "n_repeats": n_repeats, "sfreq": sfreq}
    return simulate("SSVEP", labels.tolist(), prompts, record, rng=rng, **sizes)
