"""Every head, on a new user whose signal the model has wrong."""

import functools
import pickle

import numpy as np
import pytest
import torch
from planted import KINDS, SFREQ, as_trials, describe, louder_c3, noise, sines
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict

import sklas
from sklas import adaptation
from sklas.adaptation import DualProLIP, FineTune, LPPlusPlus, ProLIP, SubjectAdapter
from sklas.datasets import simulate_ssvep

HEADS = [getattr(adaptation, name) for name in adaptation.__all__]
DOT_PRODUCT = [LPPlusPlus, ProLIP, DualProLIP]
FREQS = {"a": 12, "b": 8, "c": 10}
LABELS = np.array(list(FREQS))

pytestmark = pytest.mark.filterwarnings("ignore:Only . of the 65")


def user(n_trials=30, seed=0, swapped=False):
    X, codes = sines(tuple(FREQS.values()), n_trials, seed)
    return as_trials(X), LABELS[np.array([1, 0, 2])[codes] if swapped else codes]


@functools.cache
def model(kind="LaSClassifier-tangent"):
    return KINDS[kind].make(FREQS).fit(*user())


def make(head, estimator=None, **params):
    head = head(estimator or model(), **params)
    return head.set_params(random_state=0) if "random_state" in head.get_params() else head


@pytest.mark.parametrize("head", HEADS)
def test_learns_what_the_model_has_wrong_and_leaves_it_alone(head, tmp_path):
    X, y = user(seed=2, swapped=True)
    before = model().similarity(X)
    params = {"learning_rate": 0.02} if head is FineTune else {}
    adapted = make(head, **params).fit(*user(seed=1, swapped=True))
    assert model().score(X, y) < 0.4
    assert adapted.score(X, y) > 0.9
    np.testing.assert_array_equal(model().similarity(X), before)

    adapted.save(tmp_path / "head.safetensors")
    model().save(tmp_path / "model.safetensors")
    from_path = clone(adapted).set_params(estimator=tmp_path / "model.safetensors")
    for twin in (
        clone(adapted).fit(*user(seed=1, swapped=True)),
        from_path.fit(*user(seed=1, swapped=True)),
        pickle.loads(pickle.dumps(adapted)),
        sklas.load(tmp_path / "head.safetensors"),
    ):
        np.testing.assert_allclose(twin.predict_proba(X), adapted.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("kind", ["LaSClassifier-harmonic", "CLSClassifier", "PrimeDecoder"])
@pytest.mark.parametrize("head", HEADS)
def test_one_trial_of_each_class_on_any_network(head, kind):
    adapter = make(head, model(kind), **{"max_epochs": 3} if head is FineTune else {})
    if head in DOT_PRODUCT and kind != "PrimeDecoder":
        with pytest.raises(ValueError, match="dot product"):
            adapter.fit(*user(3, seed=1))
    else:
        assert adapter.fit(*user(3, seed=1)).score(*user(seed=2)) > 0.9


@pytest.mark.parametrize("head", [*DOT_PRODUCT, FineTune, SubjectAdapter])
def test_keeps_uncalibrated_classes_and_takes_new_ones(head):
    X, y = user(seed=1)
    adapted = make(head).fit(X[y != "c"], y[y != "c"])
    assert adapted.classes_.tolist() == ["a", "b", "c"]
    assert adapted.score(*user(seed=2)) > 0.9
    adapted.set_params(prompts={"d": describe(FREQS)["c"]}, candidates=["a", "d"])
    assert set(adapted.predict(X[y == "c"])) == {"d"}
    assert "d" not in model().prompts


@pytest.mark.parametrize("head", [ProLIP, SubjectAdapter, adaptation.LinearProbe])
def test_reads_scikit_learns_codes(head):
    X, y = user(seed=1)
    probabilities = cross_val_predict(make(head), X, y, cv=2, method="predict_proba")
    assert (LABELS[probabilities.argmax(1)] == y).all()


def test_prolip_stays_nearer_its_start_under_a_larger_penalty():
    def moved(penalty):
        tuned = ProLIP(model(), penalty=penalty).fit(*user(seed=1, swapped=True)).model_
        weights = [each.module_.readout.trial_projection.weight for each in (tuned, model())]
        return torch.dist(*weights)

    assert moved(100) < moved(0.01) / 5


def test_refusals():
    with pytest.raises(ValueError, match="Fit it first"):
        SubjectAdapter(clone(model())).fit(*user())
    with pytest.raises(ValueError, match="would change the fitted model"):
        SubjectAdapter(model()).set_params(estimator__candidates=["a"])
    with pytest.raises(ValueError, match="can only score"):
        adaptation.LinearProbe(model(), candidates=["a", "z"]).fit(*user()).predict(user()[0])


def test_adapter_seldom_admits_experts_that_learn_nothing():
    X, y = louder_c3()
    prompts = {0: "Quiet.", 1: "Loud."}
    base = KINDS["LaSClassifier-tangent"].make(FREQS, prompts=prompts).fit(X, y)
    fits = [SubjectAdapter(base).fit(noise(seed=seed), y).weights_ for seed in range(2, 12)]
    entered = [weights[name] > 0 for weights in fits for name in ("embedding", "rhythms")]
    assert np.mean(entered) <= 0.25


def test_one_block_teaches_a_new_latency_even_for_other_frequencies():
    freqs, phases = 9 + 0.25 * np.arange(8), np.arange(8) % 4 * 90
    options = {"n_repeats": 4, "sfreq": SFREQ, "strength": 2.5}
    X, y, prompts = simulate_ssvep(freqs, phases, n_subjects=2, random_state=0, **options)
    base = KINDS["LaSClassifier-harmonic"].make({}, prompts=prompts, decision_time=1.0).fit(X, y)
    X, y, _ = simulate_ssvep(freqs, phases, n_subjects=1, duration=4, random_state=1, **options)
    late = X[..., 16:].with_layout(tmin=0.17)
    block = np.unique(y, return_index=True)[1]
    adapted, test = (
        SubjectAdapter(base).fit(late[block[1:]], y[block[1:]]),
        np.setdiff1d(range(32), block),
    )
    assert base.score(late[test], y[test]) < 0.5
    assert adapted.score(late[test], y[test]) > 0.85
    assert (adapted.predict(late[y == y[block[0]]]) == y[block[0]]).mean() >= 0.75


def test_codes_are_refused_when_the_models_prompts_are_not_sorted():
    unsorted = (
        model().with_candidates(None).set_params(prompts=describe(dict(reversed(FREQS.items()))))
    )
    with pytest.raises(ValueError, match="in sorted order"):
        SubjectAdapter(unsorted).fit(user(3)[0], [0, 1, 2])


@pytest.mark.parametrize("head", HEADS)
def test_calibration_trials_shorter_than_a_fixed_window_are_refused(head):
    X, y = user(6)
    with pytest.raises(ValueError, match="needs at least"):
        make(head, model("LaSClassifier")).fit(X[..., :100], y)


@pytest.mark.parametrize("n_short", [6, 12])
@pytest.mark.parametrize("head", [FineTune, SubjectAdapter])
@pytest.mark.parametrize("kind", ["LaSClassifier-harmonic", "PrimeDecoder"])
def test_short_calibration_trials_serve_a_model_that_reads_any_length(kind, head, n_short):
    X, y = user(12, seed=1)
    mixed = sklas.Trials.concat(X[i, :, : 100 if i < n_short else None] for i in range(12))
    adapted = make(head, model(kind))
    adapted.set_params(**{"max_epochs": 2} if head is FineTune else {}).fit(mixed, y)
    assert adapted.score(*user(seed=2)) > 0.9
