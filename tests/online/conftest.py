import numpy as np
import pytest

from sklas import FBCCA, LaSClassifier
from sklas.datasets import simulate_ssvep

FREQS = {"11.0 Hz": 11.0, "14.0 Hz": 14.0, "8.0 Hz": 8.0}


@pytest.fixture(scope="package")
def ssvep():
    """Three subjects with 18 simulated trials each, of 9 channels and 1.5 s at 128 Hz."""
    freqs = sorted(FREQS.values())
    return simulate_ssvep(freqs, n_subjects=3, sfreq=128, duration=1.5, strength=2, random_state=0)


@pytest.fixture(scope="package")
def recording(ssvep):
    """The first eight trials end to end, of shape (9, 1536)."""
    return np.hstack(np.asarray(ssvep.X[:8], dtype=float))


@pytest.fixture(scope="package")
def fbcca(ssvep):
    return FBCCA(FREQS, bands=2, n_harmonics=2).fit(ssvep.X, ssvep.y)


@pytest.fixture(scope="package")
def network(ssvep):
    clf = LaSClassifier(text_encoder="random", window=1.0, max_epochs=4, random_state=0)
    return clf.fit(ssvep.X, ssvep.y)
