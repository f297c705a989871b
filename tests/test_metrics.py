import numpy as np
import pytest
from planted import as_trials, sines
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklas import FBCCA
from sklas.metrics import information_transfer_rate, itr_scorer
from sklas.preprocessing import BandPass


def test_known_rates():
    assert information_transfer_rate(0.795, 40, 1.0) == pytest.approx(140.3, abs=0.05)
    rates = information_transfer_rate([0, 0.1, 0.25, 1], 4, 2.0, gaze_shift=0)
    np.testing.assert_allclose(rates, [0, 0, 0, 60])


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ((80, 4, 1), "percent"),
        ((np.nan, 4, 1), "accuracy"),
        ((1, 1, 1), "n_classes"),
        ((1, 4, 0), "decision_time"),
    ],
)
def test_refusals(arguments, named):
    with pytest.raises(ValueError, match=named):
        information_transfer_rate(*arguments)


def test_scorer_charges_the_time_that_is_read():
    X, y = sines()
    X, model = as_trials(X), make_pipeline(BandPass(4, 40), FBCCA({0: 12, 1: 8}))
    search = GridSearchCV(model, {"fbcca__decision_time": [None, 1.0]}, scoring=itr_scorer(), cv=2)
    np.testing.assert_allclose(search.fit(X, y).cv_results_["mean_test_score"], [24, 40])
    assert search.score(X, y) == pytest.approx(40)


def test_scorer_averages_subjects_and_needs_a_time_for_other_estimators():
    X, y = sines()
    X = as_trials(X, subjects=np.arange(40) // 20)
    half_wrong = np.where(np.arange(40) < 20, y, 1 - y)
    assert itr_scorer(0.5)(FBCCA({0: 12, 1: 8}).fit(X), X, half_wrong) == pytest.approx(30)
    with pytest.raises(ValueError, match="Pass the seconds"):
        itr_scorer()(DummyClassifier().fit(y[:, None], y), y[:, None], y)
