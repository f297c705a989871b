"""Live decoding of models whose input is not simply their decoder's: PRIME, heads, pipelines."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from planted import CHANNELS, KINDS, SFREQ, as_trials, describe, sines
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklas import FBCSPLDA, Trials, load
from sklas.adaptation import FineTune, LinearProbe, LPPlusPlus, ProLIP, SubjectAdapter
from sklas.online import CuedDecoder, DynamicStopping, SlidingDecoder
from sklas.preprocessing import BandPass, Crop, EuclideanAlignment, UnifyMontage

SIGNAL, CODES = sines(n_trials=16)
y = np.array(["a", "b"])[CODES]
X = as_trials(SIGNAL, tmin=0.5, dataset="first", subjects=1)
TO_ARRAY = FunctionTransformer(np.asarray)

pytestmark = pytest.mark.filterwarnings("ignore:Only 4 of the 65")


@functools.cache
def prime(n_datasets=1):
    """With two datasets, the second gives the same signals other labels."""
    model = KINDS["PrimeDecoder"].make({"a": 12, "b": 8, "c": 13, "d": 9}, max_epochs=2)
    trials = Trials.concat([X, X.with_layout(dataset="second")][:n_datasets])
    return model.fit(trials, np.r_[y, np.array(["c", "d"])[CODES]][: len(trials)])


MODELS = {
    "PRIME": prime,
    "PRIME on two datasets": lambda: prime(2),
    "a head on PRIME": lambda: LinearProbe(prime()).fit(X, y),
    "an adapter on two datasets": lambda: SubjectAdapter(prime(2)).fit(X[:2], y[:2]),
    "aligned": lambda: make_pipeline(EuclideanAlignment(), FBCSPLDA()).fit(X, y),
    "unified": lambda: make_pipeline(UnifyMontage(None), FBCSPLDA()).fit(X, y),
    "pyRiemann": lambda: make_pipeline(BandPass(), TO_ARRAY, Covariances(), MDM()).fit(X, y),
    "cropped to arrays": lambda: make_pipeline(Crop(1), TO_ARRAY, FBCSPLDA(SFREQ)).fit(X, y),
}


def one_trial(model, signal, **options):
    """Return the final decision on a trial whose samples start 0.5 s after the stimulus."""
    stream = {"sfreq": SFREQ, "subject": 1, "dataset": "first"}
    seconds = 1.5 if isinstance(getattr(model, "steps", [[0, 0]])[0][1], Crop) else 2.0
    live = CuedDecoder(model, min_time=seconds, max_time=seconds, **stream | options)
    live.start_trial()
    return live.push(np.pad(signal, ((0, 0), (SFREQ // 2, 0)), "wrap"))[-1]


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_live_equals_offline_and_a_trigger_channel_changes_nothing(make):
    model, names = make(), [*CHANNELS[::-1], "TRIGGER"]
    expected = model.predict_proba(X[:1])[0]
    assert_allclose(model.predict_proba(X[:1, ::-1])[0], expected, rtol=1e-3)
    assert_allclose(one_trial(model, SIGNAL[0]).probabilities, expected, rtol=1e-3)
    with_nan = np.vstack([SIGNAL[0, ::-1], np.full(256, np.nan)])
    assert_allclose(one_trial(model, with_nan, channels=names).probabilities, expected, rtol=1e-3)
    flat = np.vstack([np.zeros((4, 256)), np.arange(256)])
    assert one_trial(model, flat, channels=names).probabilities is None


def test_a_model_of_one_dataset_knows_its_montage_without_the_name():
    expected = prime().predict_proba(X[:1])[0]
    assert_allclose(one_trial(prime(), SIGNAL[0], dataset=None).probabilities, expected, rtol=1e-3)


def test_another_librarys_classifier_is_not_run_at_the_wrong_rate():
    with pytest.raises(ValueError, match="500 Hz, which contradicts the model's 128"):
        SlidingDecoder(MODELS["pyRiemann"](), sfreq=500, window=2.0)


@pytest.mark.filterwarnings("ignore:No threshold keeps")
@pytest.mark.parametrize("head", [None, SubjectAdapter, FineTune])
def test_a_trial_keeps_to_its_datasets_labels(head):
    model = head(prime(2)).fit(X[:2], y[:2]) if head else prime(2)
    stopper = DynamicStopping(FrozenEstimator(model), stride=1.0).fit(X, y)
    for each in (model, stopper):
        assert_allclose(each.predict_proba(X)[:, :2].sum(1), 1)
        assert each.with_candidates(["a", "c"]).predict_proba(X)[:, 1].all()


@pytest.mark.parametrize("head", [FineTune, ProLIP, LPPlusPlus, SubjectAdapter])
def test_a_head_adds_a_class_to_a_known_dataset(head):
    labels = np.array(["a", "new"])[CODES]
    fitted = head(prime(2), prompts=describe({"new": 7})).fit(X, labels)
    assert fitted.with_candidates(["a", "new"]).score(X, labels) > 0.9
    assert fitted.predict_proba(X).any(0).tolist() == [True, True, False, False, True]
    assert np.isfinite(fitted.with_candidates(["c", "new"]).predict_proba(X)).all()


def test_a_head_states_its_models_time_limit():
    model = KINDS["CLSClassifier"].make({}, window=1.0, decision_time=1.0, max_epochs=1).fit(X, y)
    with pytest.raises(ValueError, match="newest samples would go unread"):
        SlidingDecoder(LinearProbe(model).fit(X, y), sfreq=SFREQ, window=2.0)


@pytest.mark.filterwarnings("ignore:No threshold keeps")
def test_private_front_ends_stop_and_stream():
    other = Trials(SIGNAL[:, :3], sfreq=SFREQ, subjects=2, dataset="first", tmin=0.5)
    model = KINDS["CLSClassifier"].make({}, window=1.0, max_epochs=2)
    stopper = DynamicStopping(model, cv=2, stride=1.0).fit(Trials.concat([X, other]), np.r_[y, y])
    live = one_trial(stopper.estimator_, SIGNAL[0, :3], subject=2)
    assert_allclose(live.probabilities, stopper.estimator_.predict_proba(other[0])[0], rtol=1e-3)


def test_a_marker_after_the_last_samples_is_answered_by_an_empty_push():
    live = CuedDecoder(FBCSPLDA(SFREQ).fit(SIGNAL, y), sfreq=SFREQ, min_time=2.0)
    assert live.push(SIGNAL[1]) == []
    live.start_trial(0.0)
    assert [decision.label for decision in live.push(SIGNAL[1, :, :0])] == ["b"]


@functools.cache
def network():
    return KINDS["CLSClassifier"].make({}, window=1.0, max_epochs=2).fit(X, y)


@pytest.mark.parametrize(
    "make",
    [
        lambda late: make_pipeline(Crop(1.5, 2.5), LinearProbe(network())).fit(X, y),
        lambda late: make_pipeline(Crop(1.5, 2.5), FrozenEstimator(network())).fit(X, y),
        lambda late: LinearProbe(network()).fit(late, y),
        lambda late: LinearProbe(prime()).fit(late, y),
    ],
)
def test_a_trial_is_read_from_where_the_last_fit_read_it(make):
    late = Crop(1.5).transform(X)
    model = make(late)
    expected = model.predict_proba(X[:1] if hasattr(model, "steps") else late[:1])[0]
    live = CuedDecoder(model, sfreq=SFREQ, min_time=1.0)
    live.start_trial()
    (decision,) = live.push(np.pad(SIGNAL[0], ((0, 0), (SFREQ // 2, 0))))
    assert_allclose(decision.probabilities, expected, rtol=1e-3)


def test_a_crop_ends_the_trial_before_a_later_decision_time():
    model = make_pipeline(Crop(0.5, 1.5), FBCSPLDA(decision_time=1.5)).fit(X, y)
    live = CuedDecoder(model, sfreq=SFREQ)
    live.start_trial(-0.5)
    assert_allclose(live.push(SIGNAL[0])[-1].probabilities, model.predict_proba(X[:1])[0], 1e-3)


@pytest.mark.parametrize("base", [network, prime, lambda: prime(2)])
@pytest.mark.parametrize("head", [LinearProbe, SubjectAdapter])
def test_a_head_takes_bare_signals_in_the_channel_order_of_its_calibration(head, base, tmp_path):
    head(base()).fit(X[:, ::-1], y).save(tmp_path / "head")
    model = load(tmp_path / "head")
    expected = model.predict_proba(X)
    assert_allclose(model.predict_proba(SIGNAL[:, ::-1]), expected, rtol=1e-3)
    live = one_trial(model, SIGNAL[0, ::-1], dataset=None)
    assert_allclose(live.probabilities, expected[0], rtol=1e-3)
