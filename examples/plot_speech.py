"""
Can one model serve subjects with different electrodes?
=======================================================

In sEEG each person has their own contacts. Each gets a private front end on a shared Du-IN
backbone, and a new person is added without touching the rest. The recordings are simulated.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklas import LaSClassifier
from sklas.datasets import simulate_speech

X, y, prompts = simulate_speech(
    12, n_channels=(10, 8, 12, 6), n_repeats=15, sfreq=500, random_state=0
)
test = np.arange(len(y)) % 180 >= 144
first, late = ~test & (X.subjects < 4), ~test & (X.subjects == 4)

clf = LaSClassifier("duin", prompts=prompts, text_encoder="random", random_state=0)
clf.set_params(encoder_params={"depth": 2}, max_epochs=15).fit(X[first], y[first])
clf.set_params(learning_rate=3e-3).add_subjects(X[late], y[late])

right = clf.predict(X[test]) == y[test]
_, ax = plt.subplots(figsize=(6, 2.8), layout="constrained")
names = ["1: 10 contacts", "2: 8 contacts", "3: 12 contacts", "4: 6, added later"]
ax.bar(names, right.reshape(4, -1).mean(1))
ax.axhline(1 / 12, color="grey", linestyle=":")
ax.set(xlabel="Subject", ylabel="Accuracy, 12 words (simulated)", ylim=(0, 1))
plt.show()
