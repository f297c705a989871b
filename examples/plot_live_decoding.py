"""
Decode a stream, and stop when sure
===================================

How soon can a BCI decide? A new user's simulated SSVEP session arrives in chunks of 40 ms. Each
trial is decided as soon as one frequency is probable enough for 5% of errors, and a trial in which
samples were lost is not decided at all.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklas import FBCCA
from sklas.datasets import simulate_ssvep
from sklas.online import CuedDecoder, DynamicStopping

# %%
# The threshold comes from four people. The fifth is the new user.

X, y, _ = simulate_ssvep([13, 15, 17, 19], n_subjects=5, strength=1.5, random_state=0)
is_new = X.subjects == X.subjects[-1]
freqs = {label: float(label.removesuffix(" Hz")) for label in np.unique(y)}
stopper = DynamicStopping(FBCCA(freqs), error_rate=0.05, min_time=0.4, stride=0.2, cv=2)
stopper.fit(X[~is_new], y[~is_new])

# %%
# Six trials of 2 s, end to end, stand in for an amplifier. It drops out early in the fourth.

stream, cues = np.hstack(np.asarray(X[is_new])[:6]), y[is_new][:6]
stream[:, 1610:1630] = np.nan

live = CuedDecoder(stopper, sfreq=X.sfreq, channels=X.ch_names)
decisions = []
for start in range(0, stream.shape[1], 10):
    if start % 500 == 0:
        live.start_trial()
    decisions += live.push(stream[:, start : start + 10])

finals = [decision for decision in decisions if decision.is_final]
for cue, decision in zip(cues, finals, strict=True):
    print(f"cue {cue:>7} -> {decision.label or 'no decision'} after {decision.duration:.1f} s")

# %%
# Each line is one candidate's probability. A trial ends where one of them meets the threshold.

fig, ax = plt.subplots(figsize=(9, 3), layout="constrained")
for cue, final in zip(cues, finals, strict=True):
    looks = [d for d in decisions if d.onset == final.onset and d.probabilities is not None]
    ax.set_prop_cycle(None)
    lines = ax.plot([d.time for d in looks], [d.probabilities for d in looks], ".-")
    ax.axvline(final.onset, color="0.8")
    ax.text(final.onset + 0.05, 1.05, f"cue {cue}")
ax.axhline(stopper.threshold_, color="0.3", linestyle=":")
ax.axvspan(1610 / X.sfreq, 1630 / X.sfreq, color="0.5")
ax.set(xlabel="Time (s)", ylabel="Probability", xlim=(0, 12), ylim=(0, 1.15))
fig.legend(lines, stopper.classes_, loc="outside right center")
plt.show()
