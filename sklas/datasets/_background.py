"""What the simulators share: a head, its ongoing activity, and the order of trials."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from sklas._data.trials import Trials

_ROWS = {"Fp": 4, "AF": 3, "F": 2, "FC": 1, "C": 0, "T": 0, "CP": -1, "P": -2, "PO": -3, "O": -4}


class Dataset(NamedTuple):
    """Trials, their labels of shape (n_trials,), and a sentence for each label."""

    X: Trials
    y: NDArray[Any]
    prompts: dict[Any, Any]


class Head:
    """One simulated subject: a flat 10-10 grid in electrode steps, with their own sources."""

    def __init__(
        self, ch_names: Sequence[str], sfreq: float, duration: float, rng: np.random.Generator
    ) -> None:
        self.rng, self.sfreq = rng, sfreq
        self.times = np.arange(round(duration * sfreq)) / sfreq
        self.places = np.array([_place(name) for name in ch_names])
        self.alpha = rng.normal(10.2, 0.8)

    def pattern(self, electrode: str, spread: float = 1.3, shift: float = 0.4) -> NDArray[Any]:
        """Return the gains (channels,) of a source near `electrode`, displaced for this subject."""
        centre = _place(electrode) + self.rng.normal(0, shift, 2)
        gains = np.exp(-np.square(self.places - centre).sum(1) / (2 * spread**2))
        return gains + self.rng.normal(0, 0.05, len(gains))

    def rhythm(self, n_trials: int, centre: float, width: float) -> NDArray[Any]:
        """Return narrow-band noise of unit SD, (n_trials, times); `centre` and `width` in Hz."""

        def gain(freqs: NDArray[Any]) -> NDArray[Any]:
            return np.exp(-0.5 * ((freqs - centre) / width) ** 2)

        return shaped_noise((n_trials, len(self.times)), self.sfreq, gain, self.rng)

    def background(self, n_trials: int) -> NDArray[Any]:
        """Return 1/f sources, occipital alpha and sensor noise: (n_trials, channels, times)."""
        rng, n_channels, n_times = self.rng, len(self.places), len(self.times)
        centres = self.places + rng.normal(0, 0.6, self.places.shape)
        mixing = np.exp(-np.square(self.places[:, None] - centres).sum(2) / 3)
        mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
        sources = pink_noise((n_trials, n_channels, n_times), self.sfreq, rng)
        signal = mixing.astype(np.float32) @ sources
        for electrode in ("PO3", "PO4"):
            alpha = self.rhythm(n_trials, self.alpha, 0.7) * rng.lognormal(-0.7, 0.4)
            signal += self.pattern(electrode, spread=2)[:, None] * alpha[:, None]
        signal += 0.15 * rng.standard_normal(signal.shape, dtype=np.float32)
        return signal


def pink_noise(shape: tuple[int, ...], sfreq: float, rng: np.random.Generator) -> NDArray[Any]:
    """Return noise of unit SD whose power falls as 1/f above 1 Hz."""
    return shaped_noise(shape, sfreq, lambda freqs: np.maximum(freqs, 1) ** -0.5, rng)


def shaped_noise(
    shape: tuple[int, ...],
    sfreq: float,
    gain: Callable[[NDArray[Any]], NDArray[Any]],
    rng: np.random.Generator,
) -> NDArray[Any]:
    """Return float32 noise of unit SD whose amplitude spectrum along the last axis is `gain`."""
    spectrum = fft.rfft(rng.standard_normal(shape, dtype=np.float32))
    spectrum *= gain(fft.rfftfreq(shape[-1], 1 / sfreq))
    noise = fft.irfft(spectrum, shape[-1])
    return noise / (noise.std() or 1)


def simulate(
    name: str,
    labels: Sequence[Any],
    prompts: dict[Any, Any],
    record: Callable[[int, NDArray[Any]], tuple[NDArray[Any], Sequence[str]]],
    *,
    n_subjects: int,
    n_repeats: int,
    sfreq: float,
    rng: np.random.Generator,
) -> Dataset:
    """Record each subject in shuffled blocks that hold every class once.

    `record` takes a subject's number and their class numbers, and returns signal and channel names.
    """
    if min(n_subjects, n_repeats) < 1:
        raise ValueError(
            f"n_subjects and n_repeats must be 1 or more, got {n_subjects} and {n_repeats}."
        )
    parts, orders = [], []
    for subject in range(n_subjects):
        orders.append(np.concatenate([rng.permutation(len(labels)) for _ in range(n_repeats)]))
        signal, ch_names = record(subject, orders[-1])
        microvolts = (signal * rng.lognormal(np.log(10), 0.3)).astype(np.float32)
        details: dict[str, Any] = {"sfreq": sfreq, "ch_names": ch_names, "subjects": subject + 1}
        parts.append(Trials(microvolts, dataset=f"simulated {name}", **details))
    return Dataset(Trials.concat(parts), np.asarray(labels)[np.concatenate(orders)], prompts)


def _place(name: str) -> NDArray[Any]:
    row, column = name[:-1], name[-1]
    side = 0 if column == "z" else (int(column) + 1) // 2 * (-1 if int(column) % 2 else 1)
    return np.array([side, _ROWS[row]], dtype=float)
