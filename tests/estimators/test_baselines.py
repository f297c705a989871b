import mne
import numpy as np
import pytest
import torch
from scipy import linalg, signal, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

from sklas import FBCCA, FBCSPLDA
from sklas._estimators.fbcsp import _lda
from sklas._signal.csp import mutual_information
from sklas.datasets import simulate_motor_imagery, simulate_ssvep


def textbook_fbcca(trial, freqs, sfreq):
    times, scores = np.arange(1, trial.shape[1] + 1) / sfreq, np.zeros(len(freqs))
    trial = trial - trial.mean(1, keepdims=True)
    for n, (low, stop) in enumerate([(6, 4), (14, 10), (22, 16), (30, 24), (38, 32)], 1):
        order, edges = signal.cheb1ord([low, 90], [stop, 100], 3, 40, fs=sfreq)
        band = signal.sosfiltfilt(
            signal.cheby1(order, 0.5, edges, "band", output="sos", fs=sfreq), trial
        ).T
        for k, freq in enumerate(freqs):
            angles = 2 * np.pi * freq * np.outer(times, np.arange(1, 6))
            waves = np.hstack([np.sin(angles), np.cos(angles)])
            angle = linalg.subspace_angles(band - band.mean(0), waves - waves.mean(0)).min()
            scores[k] += (n**-1.25 + 0.25) * np.cos(angle) ** 2
    return scores


@pytest.mark.parametrize(("n_trials", "duration"), [(1, 1.0), (18, 1.0), (3, 3.0)])
def test_fbcca_matches_textbook_cca(n_trials, duration):
    X, y, prompts = simulate_ssvep(n_subjects=1, duration=duration, random_state=0)
    freqs = {label: float(label[:-3]) for label in prompts}
    data = np.asarray(X[:n_trials], dtype=float)
    expected = [textbook_fbcca(trial, list(freqs.values()), 250) for trial in data]
    np.testing.assert_allclose(FBCCA(freqs).fit(X, y).similarity(data), expected, atol=3e-5)


def test_fbcca_reads_nothing_after_the_decision_and_takes_new_frequencies():
    X, y, _ = simulate_ssvep([8, 11, 14], n_subjects=1, strength=4, random_state=0)
    model = FBCCA({"8.0 Hz": 8, "11.0 Hz": 11}, decision_time=1).fit(X)
    model.set_params(freqs=model.freqs | {"14.0 Hz": 14}, candidates=np.unique(y))
    assert model.score(X, y) == 1
    np.testing.assert_array_equal(model.similarity(X), model.similarity(X[..., :250]))


def test_fbcsp_matches_an_mne_pipeline_on_real_recordings(recordings):
    X, y, day = recordings.load("bci_iv_2b")
    ours, theirs = [], []
    for subject in np.unique(X.subjects):
        train, test = ((X.subjects == subject) & days for days in (day <= 3, day > 3))
        ours.append(FBCSPLDA().fit(X[train], y[train]).score(X[test], y[test]))
        branches = []
        for low in range(4, 40, 4):
            sos = signal.cheby2(4, 30, [low - 2, low + 6], "band", output="sos", fs=250)
            band = FunctionTransformer(lambda x, sos=sos: signal.sosfilt(sos, x))
            branches.append(make_pipeline(band, mne.decoding.CSP(2, component_order="alternate")))
        select = SelectKBest(lambda X, y: mutual_info_classif(X, y, random_state=0), k=8)
        lda = LinearDiscriminantAnalysis("lsqr", shrinkage="auto")
        peer, data = make_pipeline(make_union(*branches), select, lda), np.asarray(X, dtype=float)
        with mne.utils.use_log_level("error"):
            theirs.append(peer.fit(data[train], y[train]).score(data[test], y[test]))
    assert np.mean(ours) > 0.65
    assert np.mean(ours) == pytest.approx(np.mean(theirs), abs=0.03)


def test_fbcsp_separates_four_classes_with_paired_features():
    classes = ("left hand", "right hand", "feet", "tongue")
    X, y, _ = simulate_motor_imagery(
        classes, n_subjects=1, n_repeats=50, strength=3, random_state=0
    )
    model = FBCSPLDA().fit(X[:140], y[:140])
    assert model.score(X[140:], y[140:]) > 0.8
    by_band = model.selected_.reshape(4, 9, 4)
    np.testing.assert_array_equal(by_band, by_band[..., ::-1])
    assert model.transform(X).shape == (200, by_band.sum())


def test_mutual_information_matches_kernel_densities():
    is_target = np.arange(200) % 3 == 0
    features = np.random.default_rng(0).normal(is_target[:, None] * np.array([0, 0.5, 1, 3]))
    expected = []
    for feature in features.T:
        joint = [
            m.mean() * stats.gaussian_kde(feature[m], "silverman")(feature)
            for m in (is_target, ~is_target)
        ]
        expected.append(
            stats.entropy([is_target.sum(), (~is_target).sum()]) - stats.entropy(joint).mean()
        )
    found = mutual_information(torch.from_numpy(features), torch.from_numpy(is_target))
    np.testing.assert_allclose(found, expected, atol=0.005)


def test_lda_matches_scikit_learn():
    rng, is_target = np.random.default_rng(0), np.arange(2000) % 3 == 0
    features = rng.normal(size=(2000, 4)) @ (np.eye(4) + 0.3) + is_target[:, None] * [1, 0, -1, 0.5]
    weights, intercept = _lda(features, is_target)
    peer = LinearDiscriminantAnalysis("lsqr", shrinkage="auto").fit(features, is_target)
    np.testing.assert_allclose([*weights, intercept], [*peer.coef_[0], *peer.intercept_], atol=0.05)
