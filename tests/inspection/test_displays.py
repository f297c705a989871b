from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from planted import as_trials, noise
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline

from sklas import FBCCA, FBCSPLDA, CLSClassifier, Trials
from sklas.datasets import simulate_ssvep
from sklas.inspection import (
    AdaptationCurveDisplay,
    AttentionDisplay,
    ChannelFrequencyDisplay,
    ChannelTimeDisplay,
    DecisionTimeDisplay,
    EmbeddingDisplay,
    LossDisplay,
    ModulationDisplay,
    PairedDifferenceDisplay,
    ScalpDisplay,
    WordsDisplay,
    integrated_gradients,
)
from sklas.preprocessing import BandPass, Crop


@pytest.fixture(scope="module")
def attribution(model, planted):
    return integrated_gradients(model, planted[0][:16:2], words=False, n_steps=16)


def test_the_scalp_map_peaks_on_the_right_for_c4(model, planted):
    _, ax = pyplot.subplots()
    display = ScalpDisplay.from_estimator(model, planted[0][:8:2], method="saliency", ax=ax)
    image = np.ma.masked_invalid(ax.images[0].get_array())
    assert display.ax_ is ax
    assert np.unravel_index(image.argmax(), image.shape)[1] > 0.6 * image.shape[1]
    assert "C4" in [text.get_text() for text in ax.texts]


def test_a_scalp_map_needs_places(attribution):
    layout = replace(attribution.layout, ch_names=tuple("uvwxyz"))
    with pytest.raises(ValueError, match="10-05 names or positions"):
        ScalpDisplay(replace(attribution, layout=layout)).plot()


@pytest.mark.parametrize(
    ("kind", "low", "high"), [(ChannelTimeDisplay, 1.5, 2), (ChannelFrequencyDisplay, 11, 13)]
)
def test_the_darkest_cell_is_the_planted_one(attribution, kind, low, high):
    ax = kind(attribution).plot().ax_
    values, corners = ax.collections[0].get_array(), ax.collections[0].get_coordinates()
    row, column = np.unravel_index(values.argmax(), values.shape)
    assert ax.get_yticklabels()[row].get_text() == "C4"
    assert low <= corners[row, column : column + 2, 0].mean() <= high


def test_only_words_that_raise_the_score_are_shaded_and_dollars_stay_text(attribution):
    words = {r"$\bad$": [[(r"$\worse$", -3.0), ("left", 2.0), ("hand", 0.5)]]}
    display = WordsDisplay(replace(attribution, words=words)).plot()
    display.figure_.canvas.draw()
    alphas = [text.get_bbox_patch().get_facecolor()[3] for text in display.ax_.texts[1:]]
    assert np.array(alphas) / max(alphas) == pytest.approx([0, 1, 0.25])
    with pytest.raises(ValueError, match="no words"):
        WordsDisplay(attribution).plot()


@pytest.mark.parametrize("method", ["pca", "tsne"])
def test_each_prototype_lies_among_its_own_trials(model, planted, method):
    X, y = planted
    display = EmbeddingDisplay.from_estimator(model, X[:30], y[:30], method=method)
    assert list(display.prototypes) == ["burst", "quiet"]
    for label, point in display.prototypes.items():
        assert y[np.linalg.norm(display.trials - point, axis=1).argmin()] == label


def test_accuracy_rises_with_decision_time_and_the_model_is_left_alone():
    X, y, _ = simulate_ssvep([9, 11, 13], n_subjects=2, strength=2, random_state=0)
    model = FBCCA({label: float(label[:-3]) for label in y}, decision_time=1.0).fit(X)
    display = DecisionTimeDisplay.from_estimator(model, X, y, [0.3, 2.0])
    early, late = display.ax_[0].lines[0].get_ydata()
    assert early < late == 1
    assert display.ax_[1].lines[0].get_ydata()[1] == pytest.approx(np.log2(3) * 60 / 2.5)
    assert model.decision_time == 1.0
    with pytest.raises(ValueError, match="within trials"):
        DecisionTimeDisplay.from_estimator(model, X, y, [3.0])


def test_the_adaptation_curve_never_tests_on_calibration_trials(planted):
    class Memory(DummyClassifier):
        def fit(self, X, y):
            self.seen_ = np.asarray(X)[:, 0, 0]
            return self

        def score(self, X, y):
            assert not np.isin(np.asarray(X)[:, 0, 0], self.seen_).any()
            return len(self.seen_) / 100

    X, y = planted
    unadapted = FBCSPLDA().fit(X, y)
    display = AdaptationCurveDisplay.from_estimator(Memory(), X, y, [1, 5], unadapted=unadapted)
    k, accuracy = display.ax_.lines[0].get_data()
    assert k.tolist() == [0, 1, 5]
    assert accuracy[1:].tolist() == pytest.approx([0.02, 0.1])
    with pytest.raises(ValueError, match="from 1 to 19"):
        AdaptationCurveDisplay.from_estimator(Memory(), X, y, [20])


def test_the_loss_comes_down_towards_its_bound(model):
    loss, bound = (line.get_ydata() for line in LossDisplay.from_estimator(model).ax_.lines)
    assert 0 <= loss[-1] - bound[-1] < (loss[0] - bound[0]) / 2


def test_each_subjects_difference_is_a_dot():
    columns = {"estimator": list("aabb"), "subject": [1, 2, 2, 1], "accuracy": [0.9, 0.6, 0.7, 0.5]}
    display = PairedDifferenceDisplay.from_scores(pd.DataFrame(columns), "b")
    assert display.ax_.collections[0].get_offsets()[:, 0].tolist() == [0.4, -0.1]


def test_desynchronisation_is_measured_token_by_token(prime, planted):
    times = np.arange(128) / 64
    wave = np.cos(2 * np.pi * 16 * times) * np.where((times >= 1) & (times < 1.5), 0.5, 1)
    X = Trials(wave * np.arange(1, 7).reshape(1, 6, 1), sfreq=64, ch_names=planted[0].ch_names)
    tokens = AttentionDisplay.from_estimator(prime, X).tokens
    assert tokens["erd"].tolist() == pytest.approx([0, 0, -0.75, 0], abs=0.06)
    assert tokens["attention"].sum() == pytest.approx(1, abs=1e-5)
    assert not tokens["attention"].equals(tokens["unmodulated"])


def test_modulation_geometry_matches_the_models_own_predictions(prime, planted):
    X, y = planted[0][:16], planted[1][:16]
    display = ModulationDisplay.from_estimator(prime, X, y)
    assert display.geometry.loc["both", "balanced_accuracy"] == prime.score(X, y)
    assert display.geometry["margin"].nunique() == 4
    assert (display.layers < 1).all(axis=None)
    assert prime.modulation == "both"


@pytest.mark.parametrize("start", [None, 0.5])
def test_a_filter_cannot_read_past_the_decision_time(start):
    def late_step(seed):
        signal, labels = noise(200, 384, seed), np.arange(200) % 2
        signal[labels == 1, 0, round(128 * (1 + (start or 0))) :] += 8
        return as_trials(signal), labels

    clf = CLSClassifier("linear", window=1.0, window_mode="initial", max_epochs=8, random_state=0)
    model = make_pipeline(BandPass(0.3, 40), Crop(start, 2.5), clf).fit(*late_step(0))
    X, y = late_step(1)
    assert model.set_params(clsclassifier__decision_time=1.0).score(X, y) > 0.9
    assert DecisionTimeDisplay.from_estimator(model, X, y, [1.0]).scores["accuracy"].item() < 0.6
    with pytest.raises(ValueError, match="not among the candidates"):
        DecisionTimeDisplay.from_estimator(model, X, y.astype(str), [1.0])
