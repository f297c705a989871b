import numpy as np
import pytest
from planted import as_trials, sines
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline

from sklas import FBCCA
from sklas.metrics import seconds_read
from sklas.model_selection import with_candidates
from sklas.online import SlidingDecoder
from sklas.preprocessing import Crop

SIGNAL, y = sines((12, 8, 20), n_trials=12)
X = as_trials(SIGNAL)
WRAPPERS = {
    "bare": lambda model: model,
    "frozen": FrozenEstimator,
    "search": lambda model: GridSearchCV(model, {}, cv=2).fit(X, y),
    "nested": lambda model: Pipeline([("none", "passthrough"), ("rest", FrozenEstimator(model))]),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_every_tool_reaches_the_decoder_inside(wrap):
    model = wrap(make_pipeline(Crop(0, 1.5), FBCCA({0: 12, 1: 8, 2: 20})).fit(X, y))
    np.testing.assert_array_equal(seconds_read(model, X), 1.5)
    assert set(with_candidates(model, [0, 1]).predict(X)) == {0, 1}
    np.testing.assert_array_equal(model.predict(X), y)
    assert SlidingDecoder(model, sfreq=128).push(SIGNAL[2])[0].label == 2
