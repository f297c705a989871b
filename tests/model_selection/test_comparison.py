import numpy as np
import pytest
import torch
from joblib import cpu_count
from sklearn.dummy import DummyClassifier
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from sklas import FBCSPLDA, Trials
from sklas.datasets import simulate_motor_imagery
from sklas.model_selection import compare, predict_held_out
from sklas.preprocessing import Crop

GUESS = {"guess": DummyClassifier()}


@pytest.fixture(scope="module")
def imagery():
    X, y, _ = simulate_motor_imagery(n_subjects=3, n_repeats=20, strength=2, random_state=0)
    uneven = (y == "left hand") | (np.arange(len(y)) % 3 > 0)
    return X[uneven], y[uneven]


def test_scores_agree_with_scikit_learn(imagery):
    X, y = imagery
    model = FBCSPLDA(bands=[(8, 13)])
    scores = compare({"csp": model} | GUESS, X, y).set_index(["estimator", "subject"])
    predicted = cross_val_predict(model, X, y, groups=X.subjects, cv=GroupKFold(3))
    for subject in np.unique(X.subjects):
        row, own = scores.loc["csp", subject], X.subjects == subject
        assert row["n_trials"] == own.sum()
        assert row["accuracy"] == np.mean(y[own] == predicted[own])
        balanced = balanced_accuracy_score(y[own], predicted[own])
        assert row["balanced_accuracy"] == pytest.approx(balanced)
        assert row["kappa"] == pytest.approx(cohen_kappa_score(y[own], predicted[own]))
    assert scores.loc["csp", "kappa"].mean() > 0.3
    assert (scores.loc["guess", "balanced_accuracy"] == 0.5).all()
    assert not hasattr(model, "layout_")


def test_the_transfer_rate_counts_only_the_seconds_that_are_read():
    y = np.arange(20) % 2
    data = np.random.default_rng(0).normal(size=(20, 2, 400))
    data[np.arange(20), y] *= 10
    estimators = {
        "whole": FBCSPLDA(),
        "early": FBCSPLDA(decision_time=1.0),
        "cropped": make_pipeline(Crop(0, 2), FBCSPLDA()),
    }
    scores = compare(estimators, Trials(data, sfreq=100), y, cv=2, gaze_shift=1.0)
    assert scores["itr"].tolist() == pytest.approx([60 / 5, 60 / 2, 60 / 3])


def test_subjects_who_hold_one_class_stay_whole_and_both_classes_are_tested():
    subjects = np.repeat(np.arange(8), 5)
    y = subjects % 2
    held_out = predict_held_out(GUESS, np.zeros((40, 1, 4)), y, groups=subjects)
    for train, test in held_out.folds:
        assert not set(subjects[train]) & set(subjects[test])
        assert set(y[test]) == {0, 1}
    assert held_out.scores()["kappa"].isna().all()


def test_one_subject_is_split_into_runs_in_time():
    folds = predict_held_out(GUESS, np.zeros((20, 1, 4)), np.arange(20) % 2, cv=2).folds
    assert [test.tolist() for _, test in folds] == [list(range(10)), list(range(10, 20))]


def test_a_class_that_one_subject_alone_has_is_refused():
    with pytest.raises(ValueError, match="'c' occurs in only one subject"):
        compare(GUESS, np.zeros((5, 1, 4)), list("ababc"), groups=[1, 1, 2, 2, 2])


def test_processes_share_the_cores_and_change_no_prediction(imagery, monkeypatch):
    class CountsThreads(DummyClassifier):
        def fit(self, X, y):
            self.threads_ = torch.get_num_threads()
            return super().fit(X, y)

    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    estimators = {"csp": FBCSPLDA(bands=[(8, 13)]), "threads": CountsThreads()}
    serial, parallel = (
        predict_held_out(estimators, *imagery, keep=["threads"], n_jobs=n) for n in (1, 2)
    )
    assert serial.predictions["predicted"].equals(parallel.predictions["predicted"])
    assert max(model.threads_ for model in parallel.models["threads"]) <= max(1, cpu_count() // 2)
