"""One contract for every estimator: scikit-learn's tools and MOABB. Add new ones to KINDS."""

import pickle

import mne
import numpy as np
import pytest
from planted import CHANNELS, KINDS, SFREQ, as_trials, sines
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

import sklas
from sklas.preprocessing import BandPass

FREQS = {"high": 12, "low": 8}
X, CODES = sines()
y = np.array(list(FREQS))[CODES]
SUBJECTS = np.arange(40) // 10
TRIALS = as_trials(X, subjects=SUBJECTS)

pytestmark = pytest.mark.filterwarnings("ignore:Only 4 of the 65")


@pytest.fixture(params=KINDS)
def estimator(request):
    return KINDS[request.param].make(FREQS)


def test_every_public_estimator_is_under_contract():
    public = [getattr(sklas, name) for name in sklas.__all__]
    names = {c.__name__ for c in public if isinstance(c, type) and issubclass(c, BaseEstimator)}
    assert names <= KINDS.keys()


def test_is_an_unfitted_classifier(estimator):
    assert is_classifier(estimator)
    assert not hasattr(estimator, "classes_")
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_pipeline_uses_it_as_classifier_and_as_transformer(estimator):
    pipeline = make_pipeline(BandPass(4, 40), estimator, LogisticRegression(C=100))
    pipeline.fit(TRIALS[:30], y[:30])
    assert pipeline.score(TRIALS[30:], y[30:]) == 1
    assert pipeline[:-1].score(TRIALS[30:], y[30:]) == 1


def test_grid_search(estimator):
    search = GridSearchCV(estimator, {"device": ["cpu"]}, cv=GroupKFold(2), scoring="roc_auc")
    assert search.fit(TRIALS, y, groups=SUBJECTS).best_score_ > 0.95


def test_parallel_folds_match_serial_ones(estimator):
    folds = {"groups": SUBJECTS, "cv": GroupKFold(2)}
    parallel = cross_val_score(estimator, TRIALS, y, n_jobs=2, scoring="neg_log_loss", **folds)
    probabilities = cross_val_predict(estimator, TRIALS, y, method="predict_proba", **folds)
    assert (probabilities.argmax(1) == CODES).mean() > 0.9
    serial = np.log(probabilities[np.arange(40), CODES]).mean()
    assert parallel.mean() == pytest.approx(serial, abs=0.01)


def test_epochs_cross_validate_without_their_trigger_channel(estimator):
    trigger = np.broadcast_to(CODES[:, None, None], (40, 1, 256))
    info = mne.create_info([*CHANNELS, "STI"], SFREQ, ["eeg"] * 4 + ["stim"])
    epochs = mne.EpochsArray(np.hstack([X * 1e-6, trigger]), info, verbose="error")
    assert cross_val_score(estimator, epochs, y, cv=[(np.arange(30), np.arange(30, 40))]) == 1
    assert estimator.fit(epochs, y).check_input(epochs).shape[1] == 4


def test_survives_clone_pickle_and_save(estimator, tmp_path):
    params = estimator.get_params()
    expected = estimator.fit(TRIALS, y).predict_proba(TRIALS)
    assert estimator.get_params() == params
    estimator.save(tmp_path / "model.safetensors")
    refitted = clone(estimator).fit(TRIALS, y)
    for twin in (
        refitted,
        pickle.loads(pickle.dumps(estimator)),
        sklas.load(tmp_path / "model.safetensors"),
    ):
        np.testing.assert_array_equal(twin.predict_proba(TRIALS), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_moabb_evaluation(kind, tmp_path, monkeypatch):
    from moabb.datasets.fake import FakeDataset
    from moabb.evaluations import CrossSubjectEvaluation
    from moabb.paradigms import LeftRightImagery

    class Planted(FakeDataset):
        def _get_single_subject_data(self, subject):
            signal, codes = sines(n_trials=20, seed=subject)
            padded = np.pad(signal, ((0, 0), (0, 0), (0, 2 * SFREQ)), mode="wrap")
            info = mne.create_info(CHANNELS, SFREQ, "eeg")
            raw = mne.io.RawArray(np.hstack(padded) * 1e-6, info, verbose="error")
            names = np.array(["left_hand", "right_hand"])[codes]
            return {"0": {"0": raw.set_annotations(mne.Annotations(np.arange(20) * 4, 3, names))}}

    monkeypatch.setenv("MNE_DATA", str(tmp_path))
    dataset = Planted(["left_hand", "right_hand"], n_sessions=1, n_runs=1, n_subjects=3)
    evaluation = CrossSubjectEvaluation(
        LeftRightImagery(fmin=4, tmax=1.9), [dataset], hdf5_path=str(tmp_path), overwrite=True
    )
    estimator = KINDS[kind].make({"left_hand": 12, "right_hand": 8})
    assert evaluation.process({kind: make_pipeline(estimator)})["score"].min() > 0.95
