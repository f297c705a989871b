import numpy as np
import pytest
from matplotlib import pyplot

from sklas import LaSClassifier, Trials

CHANNELS = ["Fz", "C3", "Cz", "C4", "Pz", "Oz"]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="package")
def planted():
    """Noise; in "burst" trials, C4 also has 12 Hz from 1.5 to 2 s after the stimulus."""
    rng = np.random.default_rng(0)
    y, times = np.array(["burst", "quiet"] * 80), 0.5 + np.arange(128) / 64
    data = rng.normal(size=(len(y), len(CHANNELS), len(times)))
    wave = np.sin(2 * np.pi * 12 * times + rng.uniform(0, 2 * np.pi, (80, 1)))
    data[y == "burst", 3] += 3 * wave * ((times >= 1.5) & (times < 2))
    subjects = np.arange(len(y)) // 40
    return Trials(data, sfreq=64, ch_names=CHANNELS, tmin=0.5, subjects=subjects), y


@pytest.fixture(scope="package")
def model(planted):
    prompts = {"burst": "A flash at 10.6 seconds.", "quiet": ["A calm rest.", "Nothing happens."]}
    return LaSClassifier(
        prompts=prompts,
        text_encoder="sentence-transformers/all-MiniLM-L6-v2",
        encoder_params={"temporal_length": 16},
        max_epochs=40,
        batch_size=32,
        validation_fraction=0,
        random_state=0,
    ).fit(*planted)


@pytest.fixture(scope="package")
def prime(planted):
    from sklas import PrimeDecoder

    X, y = planted
    settings = {"text_encoder": "random", "max_epochs": 2, "validation_fraction": 0}
    with pytest.warns(UserWarning, match="interpolated"):
        return PrimeDecoder(instructions="Decode", random_state=0, **settings).fit(X[:32], y[:32])
