"""
How do I use my own network?
============================

Any torch module that takes (batch, channels, times) is an encoder. Pass the class, and it is sized
from the data. The recordings are simulated.
"""

import matplotlib.pyplot as plt
from torch import nn

from sklas import LaSClassifier
from sklas.datasets import simulate_motor_imagery


class LogPower(nn.Module):
    """Learned filters in space and time, then their log power."""

    def __init__(self, n_channels, n_filters=16):
        super().__init__()
        self.filters = nn.Sequential(
            nn.Conv1d(n_channels, n_filters, 1),
            nn.Conv1d(n_filters, n_filters, 17, groups=n_filters),
        )
        self.norm = nn.BatchNorm1d(n_filters)

    def forward(self, x):
        return self.norm(self.filters(x).var(2).log())


X, y, prompts = simulate_motor_imagery(random_state=0)
new = X.subjects > 4
clf = LaSClassifier(LogPower, prompts=prompts, text_encoder="random", random_state=0)
clf.set_params(learning_rate=0.01, max_epochs=40).fit(X[~new], y[~new])

margin = clf.decision_function(X[new])
_, ax = plt.subplots(figsize=(6, 2.8), layout="constrained")
for label in clf.classes_:
    ax.hist(margin[y[new] == label], bins=15, alpha=0.6, label=label)
ax.set(xlabel=f'Lead of "{clf.classes_[1]}"', ylabel="Trials")
ax.set_title(f"New simulated subjects: accuracy {clf.score(X[new], y[new]):.2f}")
ax.legend()
plt.show()
