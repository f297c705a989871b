import numpy as np
import pytest
import torch

from sklas import Trials
from sklas._signal.calibration import fit_temperature
from sklas._signal.scaling import standardize, to_tensor
from sklas._training.batches import Batches, Sampling
from sklas._training.examples import Examples
from sklas._training.holdout import hold_out

DATA = np.random.default_rng(0).normal(size=(12, 2, 50))
Y, SUBJECTS = np.arange(12) % 2, np.arange(12) // 6


def windows(sampling, budget=2**20, data=DATA, rows=range(12)):
    columns = {"y": torch.tensor(Y), "onset": torch.zeros(12), "trial": torch.arange(12)}
    examples = Examples(
        Trials(data, subjects=SUBJECTS), lambda t: standardize(to_tensor(t)), columns, budget
    )
    torch.manual_seed(0)
    batches = list(Batches(examples, np.array(rows), sampling, 16).shuffled(0))
    return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}


@pytest.mark.parametrize("budget", [0, 2**20], ids=["read by batch", "held"])
@pytest.mark.parametrize(
    ("mode", "n_each", "starts"),
    [("sliding", 4, {0, 10, 20, 30}), ("initial", 1, {0}), ("random", 2, None)],
)
def test_a_window_is_the_standardised_span_at_its_onset(mode, n_each, starts, budget):
    found = windows(Sampling(20, 10, mode), budget)
    assert found["trial"].bincount().tolist() == [n_each] * 12
    onsets = found["onset"].long().tolist()
    assert set(onsets) == starts if starts else len(set(onsets)) > 10
    expected = np.stack(
        [DATA[t, :, s : s + 20] for t, s in zip(found["trial"], onsets, strict=True)]
    )
    torch.testing.assert_close(found["x"], standardize(torch.tensor(expected)))


def test_the_mask_is_one_span_on_all_channels():
    found = windows(Sampling(50, 50, mask_ratio=0.3))
    zeros = (found["x"] == 0).all(1)
    spans = [row.nonzero().flatten() for row in zeros]
    assert all(len(span) == 15 and span[-1] - span[0] == 14 for span in spans)
    assert len({int(span[0]) for span in spans}) > 4
    assert found["unmasked"].all()


def test_recombination_mixes_training_trials_of_one_subject_and_class_in_place():
    # Each trial alternates in sign, at a ratio between channels that gives its number away.
    data = np.stack([np.ones(12), np.arange(1, 13)], 1)[:, :, None] * (-1) ** np.arange(50)
    found = windows(Sampling(50, 50, recombination=20), data=data, rows=range(2, 12))
    assert len(found["x"]) == 10 + 4 * 20
    assert torch.equal(found["x"][:, 0].sign(), (-1.0) ** torch.arange(50).expand(90, 50))
    donors = (found["x"][:, 1, ::10] / found["x"][:, 0, ::10]).round().long().numpy() - 1
    assert donors.min() == 2
    assert (Y[donors] == found["y"].numpy()[:, None]).all()
    assert not np.ptp(SUBJECTS[donors], axis=1).any()
    assert np.ptp(donors, axis=1).astype(bool).sum() > 60


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("label_per_subject", [False, True])
def test_validation_holds_whole_subjects_of_every_class_and_dataset(seed, label_per_subject):
    ids = np.arange(40) // 4
    trials = Trials.concat(Trials(np.ones((40, 1, 1)), subjects=ids, dataset=name) for name in "ab")
    y = np.tile(ids % 2 if label_per_subject else np.arange(40) % 2, 2)
    held = hold_out(trials, y, 0.2, seed)
    assert not set(trials.groups[held]) & set(trials.groups[~held])
    assert held.sum() == 16
    assert len(set(zip(trials.datasets[held], y[held], strict=True))) == 4


def test_validation_without_subjects_is_the_last_run_of_each_class():
    y = np.array([0] * 10 + [1] * 10 + [2])
    trials = Trials(np.ones((21, 1, 1)))
    assert np.flatnonzero(hold_out(trials, y, 0.2, 0)).tolist() == [8, 9, 18, 19]
    assert not hold_out(trials, y, 0, 0).any()


def test_a_planted_temperature_is_recovered():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(5000, 4))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    assert fit_temperature(7 * logits, y)[0] == pytest.approx(7, rel=0.05)
