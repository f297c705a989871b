"""
Can a frequency be added by writing a sentence?
===============================================

Train on simulated flicker at six frequencies. Then describe five others, and decode a new subject.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklas import FBCCA, LaSClassifier
from sklas.datasets import simulate_ssvep
from sklas.prompts import from_frequencies

freqs = np.arange(8, 13.5, 0.5)
X, y, prompts = simulate_ssvep(freqs, n_subjects=5, n_repeats=4, random_state=0)
labels, _ = from_frequencies(freqs)
train, test = (X.subjects < 4) & np.isin(y, labels[::2]), X.subjects >= 4

trained = {label: prompts[label] for label in labels[::2]}
clf = LaSClassifier("harmonic", prompts=trained, text_encoder="random", random_state=0)
clf.set_params(max_epochs=30).fit(X[train], y[train])

# %%
# No refit: the new classes are only sentences.
clf.set_params(prompts=prompts, candidates=labels)
fbcca = FBCCA(dict(zip(labels, freqs, strict=True))).fit(X)

_, ax = plt.subplots(figsize=(7, 2.8), layout="constrained")
for name, model, shift in (("LaS, harmonic", clf, -0.09), ("FBCCA", fbcca, 0.09)):
    right = model.predict(X[test]) == y[test]
    ax.bar(freqs + shift, [right[y[test] == label].mean() for label in labels], 0.18, label=name)
ax.set_xticks(freqs, [f"{freq:g}\nnew" if i % 2 else f"{freq:g}" for i, freq in enumerate(freqs)])
ax.set(xlabel="Flicker frequency (Hz)", ylabel="Accuracy (simulated)", ylim=(0, 1.2))
ax.legend(ncols=2, frameon=False, loc="upper center")
plt.show()
