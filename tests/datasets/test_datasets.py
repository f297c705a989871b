import numpy as np
import pytest
from scipy.signal import welch

from sklas import FBCCA, FBCSPLDA, datasets

SIMULATORS = [name for name in datasets.__all__ if name.startswith("simulate")]


@pytest.mark.parametrize("name", SIMULATORS)
def test_simulators_are_seeded_labelled_and_pink(name):
    X, y, prompts = getattr(datasets, name)(n_repeats=2, random_state=0)
    same, other = (getattr(datasets, name)(n_repeats=2, random_state=seed).X for seed in (0, 1))
    np.testing.assert_array_equal(X[0], same[0])
    assert not np.array_equal(X[0], other[0])
    assert X.dataset.startswith("simulated")
    assert list(prompts) == np.unique(y).tolist()
    freqs, power = welch(np.asarray(X[X.subjects == 1]), X.sfreq, nperseg=int(X.sfreq))
    power = dict(zip(freqs, power.mean((0, 1)), strict=True))
    assert power[2] > 4 * power[45]


def test_the_tasks_are_neither_trivial_nor_hopeless():
    X, y, prompts = datasets.simulate_ssvep(random_state=0)
    model = FBCCA({label: float(label[:-3]) for label in prompts}, decision_time=1).fit(X)
    assert 0.3 < model.score(X, y) < 0.9
    X, y, _ = datasets.simulate_motor_imagery(random_state=0)
    new = X.subjects > 4
    assert 0.6 < FBCSPLDA().fit(X[~new], y[~new]).score(X[new], y[new]) < 0.9


def test_moabb_keeps_labels_subjects_and_channels(tmp_path, monkeypatch):
    from moabb.datasets.fake import FakeDataset

    monkeypatch.setenv("MNE_DATA", str(tmp_path))
    dataset = FakeDataset(["left_hand", "feet"], n_sessions=1, n_runs=1, n_subjects=3)
    X, y, prompts = datasets.load_moabb(dataset, [1, 3], resample=64)
    assert (X.ch_names, X.sfreq, set(X.subjects)) == (["C3", "Cz", "C4"], 64, {1, 3})
    assert set(y) == set(prompts) == {"feet", "left_hand"}
    assert "left hand" in prompts["left_hand"]
    with pytest.raises(ValueError, match="BNCI2014_001"):
        datasets.load_moabb("BNCI2014001x")
