"""Simulated speech: each word is a pattern in time over a few shared sources."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklas.datasets._background import Dataset, Head, pink_noise, shaped_noise, simulate
from sklas.prompts import SPEECH, fill

_WORDS = """
    apple arm bad bed book bread brother call chair close cold come computer daughter day doctor
    door drink eat family father fine foot friend go good goodbye hand happy head hello help home
    hot hungry light medicine milk morning mother music night no nurse open pain phone please rice
    sister sleep son stop tea thanks thirsty tired walk water window yes
""".split()
_COVERT_WORDS = ("hello", "help me", "stop", "thank you", "yes")
_COVERT_CHANNELS = "F7 F3 Fz F4 F8 FC5 T7 C3 Cz C4 T8 CP5 P3 P4".split()
_SOURCES = ("F7", "FC5", "T7", "CP5")


def simulate_speech(
    n_words: int = 61,
    *,
    n_channels: Sequence[int] = (10, 8, 12),
    n_repeats: int = 10,
    sfreq: float = 1000.0,
    duration: float = 1.0,
    strength: float = 1.0,
    random_state: int | None = None,
) -> Dataset:
    """Simulate sEEG of spoken words, with different electrodes in each subject, in microvolts.

    A word drives four sources, as slow waves and as high-gamma power. Each subject's electrodes
    mix them differently, the latency varies by subject and trial, and the noise is 1/f with alpha.
    A word's pattern has nothing to do with its meaning, so unseen words cannot be decoded.

    Parameters
    ----------
    n_words : int, default=61
        How many words, up to 61.
    n_channels : sequence of int, default=(10, 8, 12)
        The number of electrodes in each subject.
    n_repeats : int, default=10
        Trials of each word for each subject.
    sfreq, duration : float, default=1000.0 and 1.0
        The rate in Hz and the length of a trial in seconds.
    strength : float, default=1.0
        A factor on the speech signal.
    random_state : int, optional
        The seed.

    Returns
    -------
    Dataset
        ``X, y, prompts``.
    """
    if not 2 <= n_words <= len(_WORDS):
        raise ValueError(f"n_words must be from 2 to {len(_WORDS)}, got {n_words}.")
    rng = np.random.default_rng(random_state)
    words = _WordPatterns(n_words, sfreq, duration, rng)

    def record(subject: int, y: NDArray[Any]) -> tuple[NDArray[Any], Sequence[str]]:
        size, slow = n_channels[subject], words.spoken(y)
        gamma = shaped_noise(slow.shape, sfreq, lambda f: (f > 70) & (f < 150), rng)
        alpha = shaped_noise((len(y), 1, slow.shape[2]), sfreq, lambda f: abs(f - 10) < 2, rng)
        sources = np.concatenate([0.5 * strength * (slow + 0.5 * gamma * np.abs(slow)), alpha], 1)
        signal = rng.normal(0, 0.5, (size, sources.shape[1])) @ sources
        signal += pink_noise(signal.shape, sfreq, rng)
        return signal, [f"{chr(65 + subject % 26)}{contact + 1}" for contact in range(size)]

    labels = _WORDS[:n_words]
    sizes: dict[str, Any] = {"n_subjects": len(n_channels), "n_repeats": n_repeats, "sfreq": sfreq}
    return simulate("speech", labels, fill(labels, SPEECH[0]), record, rng=rng, **sizes)


def simulate_covert_speech(
    *,
    n_subjects: int = 6,
    n_repeats: int = 12,
    sfreq: float = 128.0,
    duration: float = 2.0,
    strength: float = 1.0,
    random_state: int | None = None,
) -> Dataset:
    """Simulate five imagined phrases as slow waves over the left hemisphere, at 14 electrodes.

    It is a caricature that exercises a model, and says nothing about real covert speech. The
    parameters and the result are those of :func:`simulate_motor_imagery`.
    """
    rng = np.random.default_rng(random_state)
    words = _WordPatterns(len(_COVERT_WORDS), sfreq, duration, rng)

    def record(subject: int, y: NDArray[Any]) -> tuple[NDArray[Any], Sequence[str]]:
        head = Head(_COVERT_CHANNELS, sfreq, duration, rng)
        mixing = np.stack([head.pattern(electrode) for electrode in _SOURCES], 1)
        return head.background(len(y)) + 0.3 * strength * mixing @ words.spoken(y), _COVERT_CHANNELS

    prompts = fill(_COVERT_WORDS, "The participant imagines saying: {label}.")
    sizes: dict[str, Any] = {"n_subjects": n_subjects, "n_repeats": n_repeats, "sfreq": sfreq}
    return simulate("covert speech", _COVERT_WORDS, prompts, record, rng=rng, **sizes)


class _WordPatterns:
    def __init__(
        self, n_words: int, sfreq: float, duration: float, rng: np.random.Generator
    ) -> None:
        self.sfreq, self.rng, n_times = sfreq, rng, round(duration * sfreq)
        shape = (n_words, len(_SOURCES), n_times)
        waves = shaped_noise(shape, sfreq, lambda f: (f > 0) * np.exp(-0.5 * (f / 4) ** 2), rng)
        self.waves = waves * np.sqrt(2 * np.hanning(n_times))

    def spoken(self, y: NDArray[Any]) -> NDArray[Any]:
        """Return one subject's sources for words `y`, with jitter: (trials, sources, times)."""
        delays = self.rng.normal(0, 0.02) + self.rng.normal(0, 0.015, len(y))
        samples = (
            np.arange(self.waves.shape[2]) - np.round(delays * self.sfreq).astype(int)[:, None]
        )
        return np.take_along_axis(self.waves[y], samples[:, None] % samples.shape[1], 2)
