from math import comb

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from sklas import FBCSPLDA, LaSClassifier, Trials
from sklas.model_selection import EyeBaseline, chance_threshold, compare, with_random_prototypes
from sklas.preprocessing import BandPass


@pytest.mark.parametrize("counts", [(10, 10), (15, 15, 15, 15), (30, 10)])
def test_the_threshold_is_the_first_significant_count(counts):
    n, p = sum(counts), max(counts) / sum(counts)

    def chance_of(hits):
        return sum(comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(hits, n + 1))

    hits = round(n * chance_threshold(np.repeat(range(len(counts)), counts)))
    assert chance_of(hits) <= 0.05 < chance_of(hits - 1)


def test_a_label_that_belongs_to_the_subject_is_one_guess():
    subjects = np.repeat(np.arange(20), 50)
    assert chance_threshold(subjects % 2, groups=subjects) == 0.75
    assert chance_threshold(np.arange(1000) % 2, groups=subjects) < 0.53
    assert chance_threshold([0, 1, 0, 1]) > 1


def test_random_prototypes_replace_only_the_text_model():
    original = make_pipeline(BandPass(), LaSClassifier("tangent", lora=True))
    control = with_random_prototypes(original)[-1]
    assert (control.text_encoder, control.lora, control.encoder) == ("random", False, "tangent")
    assert original[-1].lora
    with pytest.raises(ValueError, match="reads no text"):
        with_random_prototypes(FBCSPLDA())


def eye_accuracy(X, y):
    return compare({"eyes": EyeBaseline()}, X, y)["accuracy"].mean()


def test_eyes_are_found_only_when_slow_and_frontal():
    y, times = np.arange(200) % 2, np.arange(200) / 100
    noise = np.random.default_rng(0).normal(size=(200, 3, 200))

    def planted(channel, wave):
        data = noise.copy()
        data[y == 1, channel] += wave
        return Trials(1e-6 * data, sfreq=100, ch_names=["F7..", "EEG F8", "C3"])

    glance = planted(0, times > 0.7)
    assert eye_accuracy(glance, y) > 0.9
    assert eye_accuracy(BandPass(8, 30).transform(glance), y) < chance_threshold(y)
    assert eye_accuracy(planted(2, times > 0.7), y) < chance_threshold(y)
    assert eye_accuracy(planted(0, np.sin(2 * np.pi * 12 * times)), y) < chance_threshold(y)


def test_the_eye_baseline_needs_channels_near_the_eyes():
    with pytest.raises(ValueError, match="near the eyes"):
        EyeBaseline().fit(Trials(np.ones((4, 1, 50)), sfreq=50, ch_names=["Oz"]), [0, 1, 0, 1])


def test_physionet_raises_the_flag_in_the_wide_band_only(recordings):
    X, y, _ = recordings.load("physionet_mi", 20)
    X = X[:, EyeBaseline.near_eyes(X.ch_names)]
    wide, motor = (eye_accuracy(BandPass(*band).transform(X), y) for band in [(0.3, 40), (8, 30)])
    assert motor < chance_threshold(y) < 0.7 < wide
