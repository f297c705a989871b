import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

import sklas
from sklas import Trials
from sklas.online import DynamicStopping
from sklas.preprocessing import BandPass, Crop


class Overconfident(ClassifierMixin, BaseEstimator):
    """Picks the channel with the largest sum, and is perfect on trials that it has seen."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.seen_ = dict(zip(X[:, 0, 0], y, strict=True))
        return self

    def predict_proba(self, X):
        remembered = [self.classes_ == self.seen_.get(key) for key in X[:, 0, 0]]
        return softmax(X.sum(2) + 100 * np.array(remembered), axis=1)


def drifts(n_trials, seed, size=0.4):
    """Noise in four channels, with a drift in that of the label; 2 s at 20 Hz."""
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=n_trials)
    X = rng.normal(size=(n_trials, 4, 40)) + size * np.eye(4)[y][..., None]
    return Trials(X, sfreq=20, subjects=np.arange(n_trials) % 6), y


@pytest.fixture(scope="module")
def stopper(fbcca, ssvep):
    return DynamicStopping(clone(fbcca), error_rate=0.1, stride=0.25).fit(ssvep.X, ssvep.y)


@pytest.mark.parametrize("has_ids", [True, False])
def test_the_error_rate_holds_on_new_trials_although_the_model_overfits(has_ids):
    (X, y), (X_new, y_new) = drifts(1500, 0), drifts(3000, 1)
    stopper = DynamicStopping(Overconfident(), cv=3).fit(X if has_ids else X.with_subjects(None), y)
    times = []
    for error_rate in (0.3, 0.2, 0.1):
        stops = stopper.set_params(error_rate=error_rate).decide(X_new)
        assert np.mean((stops.labels != y_new)[stops.decided]) == pytest.approx(
            error_rate, abs=0.03
        )
        assert stops.decided.mean() > 0.7
        assert (stops.times[~stops.decided] == 2).all()
        times.append(stops.times.mean())
    assert times[0] < times[1] < times[2] < 1.5


def test_inner_folds_hold_out_whole_subjects():
    class KnowsFaces(Overconfident):
        def predict_proba(self, X):
            overlaps.append(bool(set(X[:, 0, 0]) & set(self.seen_)))
            return super().predict_proba(X)

    (X, y), overlaps = drifts(120, 0), []
    signed = np.array(X)
    signed[:, 0, 0] = X.subjects / 100
    DynamicStopping(KnowsFaces(), error_rate=0.5, min_time=2, cv=3).fit(X.with_data(signed), y)
    assert overlaps[-3:] == [False] * 3


def test_without_evidence_it_warns_and_abstains():
    (X, y), (X_new, _) = drifts(200, 0, size=0), drifts(50, 1, size=0)
    with pytest.warns(UserWarning, match="No threshold keeps"):
        stopper = DynamicStopping(Overconfident(), error_rate=0.05, stride=0.5).fit(X, y)
    assert not stopper.decide(X_new).decided.any()


def test_a_decision_reads_nothing_after_its_time(fbcca, ssvep):
    pipeline = make_pipeline(BandPass(5, 40), clone(fbcca))
    stopper = DynamicStopping(pipeline, stride=0.25, cv=2).fit(ssvep.X, ssvep.y)
    stops = stopper.decide(ssvep.X)
    is_later = np.arange(192) >= 128 * stops.times[:, None, None]
    assert is_later.mean() > 0.1
    spoiled = np.where(is_later, np.asarray(ssvep.X)[::-1], ssvep.X)
    assert_array_equal(stopper.decide(spoiled).probabilities, stops.probabilities)


def test_predictions_are_those_at_the_stop(stopper, ssvep):
    stops = stopper.decide(ssvep.X)
    assert_array_equal(stopper.predict(ssvep.X), stops.labels)
    assert_allclose(stopper.predict_proba(ssvep.X), stops.probabilities)
    assert_array_equal(stops.probabilities.max(1) >= stopper.threshold_, stops.decided)


def test_the_first_look_is_the_shortest_that_the_estimator_accepts(network, ssvep):
    stopper = DynamicStopping(FrozenEstimator(network), error_rate=0.9, stride=0.2)
    assert stopper.fit(ssvep.X, ssvep.y).times_ == [1.0, 1.2, 1.4, 1.5]


def test_other_candidates_get_a_threshold_that_calibration_alone_justifies(stopper):
    lax = copy.copy(stopper).set_params(error_rate=0.3)
    assert lax.threshold_ < 0.7
    assert lax.with_candidates(["8.0 Hz", "11.0 Hz"]).threshold_ == 0.7


def test_it_cross_validates(stopper, ssvep):
    folds = {"groups": ssvep.X.subjects, "cv": GroupKFold(3)}
    assert cross_val_score(stopper, ssvep.X, ssvep.y, **folds).mean() > 0.85
    proba = cross_val_predict(stopper, ssvep.X, ssvep.y, method="predict_proba", **folds)
    assert np.mean(stopper.classes_[proba.argmax(1)] == ssvep.y) > 0.85


def test_arrays_take_the_rate_and_start_of_the_estimator(fbcca, ssvep):
    late = ssvep.X[..., 16:]
    frozen = FrozenEstimator(clone(fbcca).fit(late, ssvep.y))
    layout = DynamicStopping(frozen, stride=0.5).fit(np.asarray(late), ssvep.y).layout_
    assert (layout.sfreq, layout.tmin) == (128, 0.125)


@pytest.mark.parametrize("wrap", [clone, FrozenEstimator])
def test_it_survives_files_pickle_and_clone(wrap, network, ssvep, tmp_path):
    stopper = DynamicStopping(wrap(network), error_rate=0.6, stride=0.25, cv=2)
    expected = stopper.fit(ssvep.X, ssvep.y).decide(ssvep.X)
    stopper.save(tmp_path / "model.safetensors")
    loaded = sklas.load(tmp_path / "model.safetensors")
    for other in (loaded, pickle.loads(pickle.dumps(stopper)), clone(loaded).fit(ssvep.X, ssvep.y)):
        assert other.threshold_ == stopper.threshold_
        for found, wanted in zip(other.decide(ssvep.X), expected, strict=True):
            assert_array_equal(found, wanted)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"error_rate": 5}, "error_rate"),
        ({"decision_time": 3}, "end before the time limit"),
        ({"min_time": 0.05}, "correlates perfectly"),
        ({"estimator__decision_time": 1, "decision_time": 1.5}, "later than the estimator's own"),
        ({"estimator__candidates": ["8.0 Hz", "11.0 Hz"]}, "not among the estimator's candidates"),
    ],
)
def test_bad_parameters_are_refused(options, message, stopper, ssvep):
    with pytest.raises(ValueError, match=message):
        clone(stopper).set_params(**options).fit(ssvep.X, ssvep.y)


def test_times_that_the_threshold_does_not_cover_are_refused(stopper, fbcca, ssvep):
    with pytest.raises(ValueError, match="end before the time limit"):
        stopper.decide(ssvep.X[..., :100])
    with pytest.raises(ValueError, match="outside the looks"):
        copy.copy(stopper).set_params(decision_time=2).decide(ssvep.X)
    with pytest.raises(ValueError, match="Put it outside"):
        DynamicStopping(make_pipeline(Crop(0.1), fbcca)).fit(ssvep.X, ssvep.y)
