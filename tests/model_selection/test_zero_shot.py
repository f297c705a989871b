import numpy as np
import pytest
from planted import QUICK
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from sklas import LaSClassifier
from sklas._objectives import language
from sklas.datasets import simulate_ssvep
from sklas.model_selection import LeaveClassesOut, zero_shot_scorer
from sklas.preprocessing import Crop
from sklas.prompts import shuffled

FREQS = 8 + 0.2 * np.arange(40)


def test_splits_hold_out_every_nth_frequency_and_whole_subjects():
    X, y, _ = simulate_ssvep(FREQS, n_subjects=2, n_repeats=1, duration=0.1, random_state=0)
    splitter = LeaveClassesOut(8, n_subject_splits=2)
    splits = list(splitter.split(X, y))
    assert len(splits) == splitter.get_n_splits() == 16
    assert set(y[splits[0][1]]) == {"8.0 Hz", "9.6 Hz", "11.2 Hz", "12.8 Hz", "14.4 Hz"}
    for train, test in splits:
        assert not set(y[train]) & set(y[test])
        assert not set(X.subjects[train]) & set(X.subjects[test])
    with pytest.raises(ValueError, match="n_splits"):
        next(LeaveClassesOut(30).split(X, y))


def test_unseen_frequencies_need_true_descriptions(monkeypatch):
    X, y, prompts = simulate_ssvep(
        FREQS, n_subjects=2, n_repeats=4, duration=1.2, strength=6, random_state=0
    )
    train, test = next(LeaveClassesOut(4).split(X, y))
    in_loss, candidates = set(), language.LanguageSupervision.candidates
    monkeypatch.setattr(
        language.LanguageSupervision,
        "candidates",
        lambda self: in_loss.update(candidates(self).texts) or candidates(self),
    )

    def scores(prompts):
        model = LaSClassifier(prompts=prompts, max_epochs=60, validation_fraction=0, **QUICK)
        found = cross_validate(
            make_pipeline(Crop(0.2), model), X, y, cv=[(train, test)], scoring=zero_shot_scorer
        )
        return found["test_unseen"][0], found["test_all"][0]

    unseen, among_all = scores(prompts)
    assert in_loss == {prompts[label] for label in y[train]}
    assert among_all <= unseen
    assert unseen > 0.3
    assert np.mean([scores(shuffled(prompts, y[train], seed))[0] for seed in range(2)]) < 0.22
