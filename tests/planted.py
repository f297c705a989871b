"""Small seeded recordings with a known signal, and every estimator set up to decode them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import sklas
from sklas import Trials

SFREQ = 128
CHANNELS = ["C3", "Cz", "C4", "Pz"]
QUICK = {"random_state": 0, "verbose": False}


def noise(n_trials=40, n_times=256, seed=0):
    return np.random.default_rng(seed).standard_normal((n_trials, len(CHANNELS), n_times))


def louder_c3(n_trials=40, seed=0):
    X, y = noise(n_trials, seed=seed), np.arange(n_trials) % 2
    X[y == 1, 0] *= 4
    return X, y


def sines(freqs=(12, 8), n_trials=40, seed=0, sfreq=SFREQ):
    """Each class is a sine at its frequency, strongest on a channel of its own."""
    X, y = noise(n_trials, 2 * sfreq, seed), np.arange(n_trials) % len(freqs)
    waves = np.sin(2 * np.pi * np.array(freqs)[:, None] * np.arange(2 * sfreq) / sfreq)
    gains = 0.5 + 3 * np.eye(len(CHANNELS))[: len(freqs)]
    return X + gains[y, :, None] * waves[y, None], y


def as_trials(X, sfreq=SFREQ, **details):
    return Trials(X, sfreq=sfreq, ch_names=CHANNELS, **details)


def describe(freqs):
    return {label: f"An SSVEP at {freq} Hz." for label, freq in freqs.items()}


class Kind(NamedTuple):
    """How to make an estimator from a mapping of labels to the frequencies of `sines`."""

    make: Callable
    trains: bool = False
    worded: bool = False


def _las(encoder, **params):
    def make(freqs, **more):
        words = {"prompts": describe(freqs), "text_encoder": "random"}
        return sklas.LaSClassifier(encoder, **{"sfreq": SFREQ} | words | QUICK | params | more)

    return Kind(make, trains=True, worded=True)


def _prime(freqs, **more):
    params = {
        "prompts": describe(freqs),
        "text_encoder": "random",
        "max_epochs": 12,
        "augment": (),
        "batch_size": 16,
    }
    return sklas.PrimeDecoder(**{"sfreq": SFREQ, "ch_names": CHANNELS} | QUICK | params | more)


def _cls(freqs, **more):
    return sklas.CLSClassifier(**{"sfreq": SFREQ, "max_epochs": 20} | QUICK | more)


KINDS = {
    "LaSClassifier": _las("eegnet", max_epochs=20),
    "LaSClassifier-tangent": _las("tangent", max_epochs=12),
    "LaSClassifier-harmonic": _las("harmonic", max_epochs=12),
    "CLSClassifier": Kind(_cls, trains=True),
    "PrimeDecoder": Kind(_prime, trains=True, worded=True),
    "FBCSPLDA": Kind(lambda freqs, **more: sklas.FBCSPLDA(**{"sfreq": SFREQ} | more)),
    "FBCCA": Kind(lambda freqs, **more: sklas.FBCCA(freqs, **{"sfreq": SFREQ} | more)),
    "TRCA": Kind(lambda freqs, **more: sklas.TRCA(**{"sfreq": SFREQ} | more)),
    "TDCA": Kind(lambda freqs, **more: sklas.TDCA(freqs, **{"sfreq": SFREQ} | more)),
}
