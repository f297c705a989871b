"""TRCA and TDCA against their textbook forms."""

import numpy as np
import pytest
from scipy.linalg import eigh

from sklas import TDCA, TRCA
from sklas._signal.filterbank import chebyshev, zero_phase
from sklas.datasets import simulate_ssvep

SFREQ, BANDS, RATES = 128, [(6, 40), (14, 40)], [9.0, 10.0, 11.0]
FREQS = {f"{rate} Hz": rate for rate in RATES}
TRIALS, y, _ = simulate_ssvep(
    RATES, n_subjects=1, n_repeats=8, sfreq=SFREQ, duration=1, random_state=0
)
X = np.asarray(TRIALS, dtype=float)
LABELS, TRAIN, TEST = np.unique(y), slice(3, None), slice(3)


def sub_bands():
    centred = X - X.mean(2, keepdims=True)
    scaled = centred / centred.std((1, 2), keepdims=True)
    for n, band in enumerate(BANDS, 1):
        filtered = zero_phase(scaled, chebyshev(band, SFREQ))
        yield n**-1.25 + 0.25, filtered - filtered.mean(2, keepdims=True)


def top(numerator, denominator, n, shrinkage):
    ridge = shrinkage * np.diag(denominator).mean() * np.eye(len(denominator))
    return eigh(numerator, denominator + ridge)[1][:, -n:]


def pearson(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def test_trca_is_the_textbook_ensemble():
    expected = 0
    for weight, x in sub_bands():
        groups, filters = [x[TRAIN][y[TRAIN] == label] for label in LABELS], []
        for group in groups:
            pairs = sum(a @ b.T for i, a in enumerate(group) for j, b in enumerate(group) if i != j)
            filters.append(top(pairs, sum(a @ a.T for a in group), 1, 1e-6))
        W = np.hstack(filters).T
        expected += weight * np.array(
            [[pearson(W @ t, W @ g.mean(0)) for g in groups] for t in x[TEST]]
        )
    model = TRCA(SFREQ, bands=BANDS).fit(X[TRAIN], y[TRAIN])
    np.testing.assert_allclose(model.similarity(X[TEST]), expected, atol=1e-6)


def test_tdca_is_the_textbook_form():
    def augmented(trial, label):
        delayed = np.vstack([np.pad(trial[:, d:], ((0, 0), (0, d))) for d in range(3)])
        angles = 2 * np.pi * FREQS[label] * np.outer([1, 2], np.arange(1, SFREQ + 1)) / SFREQ
        waves = np.vstack([np.sin(angles), np.cos(angles)])
        return np.hstack([delayed, delayed @ np.linalg.pinv(waves) @ waves])

    expected = 0
    for weight, x in sub_bands():
        A = np.array([augmented(*pair) for pair in zip(x[TRAIN], y[TRAIN], strict=True)])
        means = {label: A[y[TRAIN] == label].mean(0) for label in LABELS}
        grand = np.mean(list(means.values()), 0)
        between = np.mean([(m - grand) @ (m - grand).T for m in means.values()], 0)
        errors = A - [means[label] for label in y[TRAIN]]
        W = top(between, np.mean([e @ e.T for e in errors], 0), 4, 0.003).T
        rows = [[pearson(W @ augmented(t, c), W @ means[c]) for c in LABELS] for t in x[TEST]]
        expected += weight * np.array(rows)
    model = TDCA(FREQS, sfreq=SFREQ, bands=BANDS, n_harmonics=2, n_delays=2, n_components=4)
    # Ours leaves in the tiny mean that the zeros at the end of a delayed copy cause.
    np.testing.assert_allclose(
        model.fit(X[TRAIN], y[TRAIN]).similarity(X[TEST]), expected, atol=1e-3
    )


@pytest.mark.parametrize("model", [TRCA(), TDCA({0: 10, 1: 10})], ids=["TRCA", "TDCA"])
def test_phase_alone_separates_classes_at_any_decision_time(model):
    trials, labels, _ = simulate_ssvep(
        [10, 10], [0, 180], n_subjects=1, n_repeats=10, strength=3, random_state=0
    )
    codes = np.unique(labels, return_inverse=True)[1]
    model.fit(trials[:12], codes[:12])
    for seconds in (None, 0.6):
        assert model.set_params(decision_time=seconds).score(trials[12:], codes[12:]) == 1
    with pytest.raises(ValueError, match="Crop all trials alike"):
        model.predict(trials[..., 10:])


def test_one_trial_of_each_class_is_too_few_for_trca_only():
    first = np.unique(y, return_index=True)[1]
    with pytest.raises(ValueError, match="two trials of each class"):
        TRCA().fit(TRIALS[first], y[first])
    assert TDCA(FREQS).fit(TRIALS[first], y[first]).score(TRIALS[first], y[first]) == 1


def test_tdca_refuses_a_frequency_above_nyquist():
    with pytest.raises(ValueError, match="Nyquist limit of 64"):
        TDCA(FREQS | {"9.0 Hz": 70}).fit(TRIALS, y)
