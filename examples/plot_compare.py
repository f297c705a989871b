"""
Is it better, and is it the brain?
==================================

Compare a decoder with a baseline and two controls on the same splits, subject by subject.
The data are simulated, and in them the eyes follow the cue, as they do in many real recordings.
"""

import numpy as np

from sklas import FBCSPLDA, LaSClassifier, Trials
from sklas.datasets import simulate_motor_imagery
from sklas.inspection import PairedDifferenceDisplay
from sklas.model_selection import EyeBaseline, chance_threshold, compare, paired_tests
from sklas.preprocessing import BandPass

brain, y, prompts = simulate_motor_imagery(n_subjects=8, n_repeats=20, sfreq=64, random_state=0)
data = np.asarray(brain)
eyes = np.random.default_rng(0).normal(0, data.std(), (len(y), 2, data.shape[2]))
glance = np.where(y == "left hand", 0.3, -0.3) * data.std()
eyes += np.outer(glance, [1, -1])[..., None] * np.linspace(0, 1, data.shape[2])
X = Trials(
    np.concatenate([data, eyes], axis=1),
    sfreq=brain.sfreq,
    ch_names=[*brain.ch_names, "F7", "F8"],
    subjects=brain.subjects,
)

# %%
# Every estimator gets the same folds of whole subjects. Random vectors stand in for the text
# model, so that nothing is downloaded.

estimators = {
    "LaS": LaSClassifier(prompts=prompts, text_encoder="random", max_epochs=30, random_state=0),
    "FBCSP-LDA": FBCSPLDA(),
    "Eyes only": EyeBaseline(),
}
scores = compare(estimators, X, y, cv=2)
print(scores.groupby("estimator")[["accuracy", "kappa", "itr"]].mean().round(2))
print(f"Above chance from {chance_threshold(y):.2f}")

# %%
# The eyes alone are far above chance, so the network's score says little about motor imagery.

print(paired_tests(scores, "FBCSP-LDA")[["estimator", "difference", "p_holm", "d_z"]].round(3))
PairedDifferenceDisplay.from_scores(scores, "FBCSP-LDA")

# %%
# A band that keeps only the motor rhythms takes that shortcut away.

scores = compare(estimators, BandPass(8, 30).transform(X), y, cv=2)
print(scores.groupby("estimator")["accuracy"].mean().round(2))
