"""Inputs that break other EEG libraries, over every estimator."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from planted import CHANNELS, KINDS, SFREQ, as_trials, louder_c3, sines
from sklearn.model_selection import cross_val_predict

from sklas import Trials

FREQS = {0: 12, 1: 8}
X, y = sines()
X_NEW, y_NEW = sines(n_trials=20, seed=1)
TRAINED = [name for name, kind in KINDS.items() if kind.trains]
WORDED = [name for name, kind in KINDS.items() if kind.worded]

pytestmark = pytest.mark.filterwarnings("ignore:Only . of the 65")
every_kind = pytest.mark.parametrize("kind", KINDS)


def make(kind, freqs=FREQS, **params):
    return KINDS[kind].make(freqs, **params)


@functools.cache
def fitted(kind):
    return make(kind).fit(as_trials(X), y)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


FORMS = {
    "volts in float32": lambda X: (X * 1e-5).astype(np.float32),
    "int16": lambda X: (X * 1000).astype(np.int16),
    "read-only": read_only,
    "reversed view": lambda X: X[..., ::-1].copy()[..., ::-1],
    "big-endian": lambda X: X.astype(">f8"),
    "offset": lambda X: X + 1e7 * np.arange(1, 5)[:, None],
}


@every_kind
@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_gives_the_same_model(kind, form):
    given = FORMS[form](X)
    before = given.copy()
    probabilities = make(kind).fit(given, y).predict_proba(FORMS[form](X_NEW))
    np.testing.assert_array_equal(given, before)
    np.testing.assert_array_equal(probabilities.argmax(1), y_NEW)
    np.testing.assert_allclose(probabilities, fitted(kind).predict_proba(X_NEW), atol=0.05)


@pytest.mark.parametrize("kind", ["LaSClassifier", "CLSClassifier", "FBCSPLDA"])
def test_defaults_find_a_louder_channel(kind):
    model = make(kind, **({"max_epochs": None} if KINDS[kind].trains else {}))
    assert model.fit(*louder_c3()).score(*louder_c3(seed=1)) == 1


@every_kind
@pytest.mark.parametrize("factor", [1e-300, 1e-30, 1e-6, 1e30, 1e300])
def test_any_unit_at_predict(kind, factor):
    expected = fitted(kind).predict_proba(X_NEW)
    np.testing.assert_allclose(fitted(kind).predict_proba(X_NEW * factor), expected, atol=1e-4)


@every_kind
def test_flat_and_spiked_trials_give_probabilities(kind):
    odd = X_NEW[:3].astype(np.float32)
    odd[0], odd[1], odd[2, 0, 5] = 0, 7, 3e38
    probabilities = fitted(kind).predict_proba(odd)
    np.testing.assert_allclose(probabilities.sum(1), 1)
    np.testing.assert_array_equal(probabilities.argmax(1), fitted(kind).predict(odd))


@every_kind
@pytest.mark.parametrize("labels", [[2, 1], [769, 770], pd.Series(["right", "left"])], ids=str)
def test_predictions_use_the_callers_labels(kind, labels):
    given = labels[y] if isinstance(labels, pd.Series) else [labels[code] for code in y]
    model = make(kind, dict(zip(labels, (12, 8), strict=True))).fit(X, given)
    assert model.classes_.tolist() == sorted(labels)
    assert model.predict(X_NEW).tolist() == [labels[code] for code in y_NEW]


@every_kind
def test_given_text_and_numeric_order_may_all_differ(kind):
    freqs = {"12": 12, "8": 8, "10": 10}
    S, codes = sines((12, 8, 10), 60)
    labels = np.array(list(freqs))[codes]
    assert make(kind, freqs).fit(S[:45], labels[:45]).score(S[45:], labels[45:]) == 1
    through_codes = functools.partial(
        cross_val_predict, X=S, y=labels, cv=2, method="predict_proba"
    )
    probabilities = through_codes(make(kind, dict(sorted(freqs.items()))))
    assert (np.array(sorted(freqs))[probabilities.argmax(1)] == labels).mean() > 0.95
    if KINDS[kind].worded or "freqs" in make(kind).get_params():
        with pytest.raises(ValueError, match="in sorted order"):
            through_codes(make(kind, freqs))


@pytest.mark.parametrize("kind", [*WORDED, "FBCCA"])
def test_missing_and_repeated_descriptions_are_named(kind):
    labels = np.array(["a", "b"])[y]
    with pytest.raises(ValueError, match=r"no entry for \['b'\]"):
        make(kind, {"a": 12, "c": 8}).fit(X, labels)
    with pytest.raises(ValueError, match="'a' and 'b' have the same"):
        make(kind, {"a": 12, "b": 12}).fit(X, labels)


@every_kind
def test_rank_deficient_data(kind):
    def degrade(X):
        live = X[:, :3] - X[:, :3].mean(1, keepdims=True)
        return np.hstack([live, np.zeros_like(X[:, :1])])

    model = make(kind).fit(degrade(X), y)
    assert np.isfinite(model.transform(degrade(X_NEW))).all()
    assert model.score(degrade(X_NEW), y_NEW) == 1


@every_kind
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_bad_sample_is_located(kind, value):
    bad = X.copy()
    bad[17, 2, 100] = value
    for call in (lambda X: make(kind).fit(X, y)), fitted(kind).predict:
        with pytest.raises(ValueError, match=r"trial 17, channel 2 \(C4\)"):
            call(as_trials(bad))


@every_kind
def test_channels_are_found_by_name(kind):
    shuffled = Trials(X_NEW[:, [3, 0, 2, 1]], sfreq=SFREQ, ch_names=["Pz", "C3", "C4", "Cz"])
    expected = fitted(kind).predict_proba(as_trials(X_NEW))
    np.testing.assert_array_equal(fitted(kind).predict_proba(shuffled), expected)
    if kind != "PrimeDecoder":  # It interpolates whatever a montage lacks.
        with pytest.raises(ValueError, match="'Pz'"):
            fitted(kind).predict(shuffled[:, 1:])


@pytest.mark.parametrize("kind", ["CLSClassifier", "FBCSPLDA"])
def test_names_are_kept_if_any_training_trials_have_them(kind):
    spelled = Trials(X[30:], ch_names=[f"EEG {name}" for name in CHANNELS])
    model = make(kind).fit(Trials.concat([Trials(X[:20]), as_trials(X[20:30]), spelled]), y)
    assert model.score(as_trials(X_NEW)[:, ::-1], y_NEW) == 1


def test_codes_that_could_be_other_integer_labels_raise_a_warning():
    with pytest.warns(UserWarning, match="more keys than the labels"):
        make("FBCCA", {0: 20, 1: 12, 2: 8}).fit(X, y)


@every_kind
def test_another_rate_is_refused(kind):
    with pytest.raises(ValueError, match="256 Hz"):
        fitted(kind).predict(as_trials(X_NEW, sfreq=256))


@every_kind
def test_default_bands_adapt_to_a_low_rate(kind):
    model = make(kind, sfreq=64).fit(*sines(sfreq=64))
    assert model.score(*sines(seed=1, sfreq=64)) == 1
    if "bands" in model.get_params():
        with pytest.raises(ValueError, match="32 Hz"):
            model.set_params(bands=[(8, 40)]).fit(*sines(sfreq=64))


@pytest.mark.parametrize("kind", TRAINED)
@pytest.mark.parametrize(("n_trials", "batch_size"), [(33, 32), (10, 128), (2, 64)])
def test_awkward_batch_sizes_learn(kind, n_trials, batch_size):
    model = make(kind, batch_size=batch_size, max_epochs=40).fit(X[:n_trials], y[:n_trials])
    assert model.score(X_NEW, y_NEW) >= 0.9


@pytest.mark.parametrize("kind", ["FBCSPLDA", "FBCCA"])
def test_baselines_learn_from_one_trial_of_each_class(kind):
    assert make(kind).fit(X[:2], y[:2]).score(X_NEW, y_NEW) >= 0.9


@every_kind
def test_a_trial_alone_scores_as_in_a_batch(kind):
    together = fitted(kind).predict_proba(X_NEW)
    np.testing.assert_allclose(fitted(kind).predict_proba(X_NEW[7:8]), together[7:8], atol=1e-5)


@pytest.mark.parametrize("kind", TRAINED)
def test_a_seed_fixes_the_model_and_leaves_torch_alone(kind):
    expected = fitted(kind).predict_proba(X_NEW)
    torch.rand(3)
    state = torch.get_rng_state()
    np.testing.assert_array_equal(make(kind).fit(as_trials(X), y).predict_proba(X_NEW), expected)
    assert torch.equal(torch.get_rng_state(), state)


@every_kind
def test_refit_starts_afresh(kind):
    freqs = {0: 12, 1: 8, 2: 10}
    S, codes = sines((12, 8, 10))
    other = Trials(S[:, :3], sfreq=SFREQ, ch_names=CHANNELS[:3])
    refitted = make(kind, freqs).fit(as_trials(X), y).fit(other, codes)
    expected = make(kind, freqs).fit(other, codes).predict_proba(other)
    np.testing.assert_array_equal(refitted.predict_proba(other), expected)


@every_kind
def test_swapping_candidates_and_predicting_change_nothing(kind):
    S, codes = sines((12, 8, 10), 45)
    model = make(kind, {0: 12, 1: 8, 2: 10}).fit(S, codes)
    before, state = model.predict_proba(S), dict(vars(model))
    view = model.with_candidates([2, 0])
    np.testing.assert_allclose(view.similarity(S), model.similarity(S)[:, [0, 2]], atol=1e-4)
    assert view.decision_function(S).shape == (45,)
    assert all(value is state[name] for name, value in vars(model).items())
    assert set(model.set_params(candidates=[1, 2]).predict(S)) == {1, 2}
    np.testing.assert_array_equal(model.set_params(candidates=None).predict_proba(S), before)


@pytest.mark.parametrize("kind", TRAINED)
def test_a_failed_fit_leaves_no_half_trained_model(kind, monkeypatch):
    model = pickle.loads(pickle.dumps(fitted(kind)))
    with pytest.raises(ValueError, match="NaN or infinite"):
        model.set_params(learning_rate=1e30).fit(X, 1 - y)
    np.testing.assert_array_equal(model.predict_proba(X), fitted(kind).predict_proba(X))

    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(torch.Tensor, "backward", interrupt)
    fresh = make(kind)
    with pytest.raises(KeyboardInterrupt):
        fresh.fit(X, y)
    assert not hasattr(fresh, "classes_")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (y + 0.2, "from_frequencies"),
        (y[:-1], "40 trials but y has 39"),
        (np.zeros(40), "one class"),
        ([*["a", "b"] * 19, "a", np.nan], "trial 39"),
        (pd.Series(["a", None] * 20), "trial 1 "),
    ],
)
def test_bad_labels_are_explained(labels, message):
    with pytest.raises(ValueError, match=message):
        make("CLSClassifier").fit(X, labels)


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category"])
def test_pandas_labels_come_back_as_they_went_in(dtype):
    signal, codes = sines()
    labels = pd.Series(codes).astype(dtype)
    predicted = KINDS["FBCSPLDA"].make({}).fit(signal, labels).predict(signal)
    assert list(map(repr, predicted.tolist())) == list(map(repr, labels.tolist()))
