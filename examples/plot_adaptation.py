"""
How much calibration does a new user need?
==========================================

Train an SSVEP decoder on some people, then adapt it to a newcomer with one to three blocks, and
compare it with TDCA, which starts from nothing. The data are simulated.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklas import TDCA, LaSClassifier
from sklas.adaptation import SubjectAdapter
from sklas.datasets import simulate_ssvep
from sklas.metrics import information_transfer_rate

freqs, phases = 9 + 0.5 * np.arange(8), 90 * (np.arange(8) % 4)
X, y, prompts = simulate_ssvep(freqs, phases, n_subjects=4, n_repeats=10, sfreq=128, random_state=0)
is_new = X.subjects == X.subjects[-1]

# %%
# The harmonic encoder reads the numbers in each prompt, so it needs no text model.

model = LaSClassifier("harmonic", prompts=prompts, text_encoder="random", random_state=0)
model.fit(X[~is_new], y[~is_new]).set_params(decision_time=1.0)

# %%
# A block has one trial of each class. The last seven blocks are kept for testing.

X, y = X[is_new], y[is_new]
block = np.array([np.sum(y[:i] == label) for i, label in enumerate(y)])
test, n_blocks = block >= 3, [1, 2, 3]
methods = {
    "SubjectAdapter": SubjectAdapter(model),
    "TDCA": TDCA({label: float(label[:-3]) for label in prompts}, decision_time=1.0),
}
_, ax = plt.subplots(layout="constrained")
for name, method in methods.items():
    accuracy = [method.fit(X[block < k], y[block < k]).score(X[test], y[test]) for k in n_blocks]
    print(name, information_transfer_rate(accuracy, len(freqs), 1.0).round(), "bits/min")
    ax.plot(n_blocks, accuracy, "o-", label=name)
ax.axhline(model.score(X[test], y[test]), color="grey", linestyle=":", label="Unadapted")
ax.set(xlabel="Calibration blocks", ylabel="Accuracy (simulated)", xticks=n_blocks)
ax.legend()

# %%
# The adapter says what it relied on.

print({name: round(weight, 2) for name, weight in methods["SubjectAdapter"].weights_.items()})
