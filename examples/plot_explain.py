"""
What does the decoder read?
===========================

Integrated Gradients share out a class's score among channels, times and frequencies. In these
simulated trials, imagining a hand damps the mu rhythm over the other side of the head from about
0.35 s, so we know what it should find: the channels around C3 and C4, near 11 Hz.
"""

import matplotlib.pyplot as plt

from sklas import LaSClassifier
from sklas.datasets import simulate_motor_imagery
from sklas.inspection import (
    ChannelFrequencyDisplay,
    ChannelTimeDisplay,
    EmbeddingDisplay,
    LossDisplay,
    ScalpDisplay,
    integrated_gradients,
)

X, y, prompts = simulate_motor_imagery(n_subjects=8, sfreq=64, strength=2, random_state=0)
new = X.subjects == X.subjects[-1]
clf = LaSClassifier(prompts=prompts, text_encoder="random", max_epochs=50, random_state=0)
clf.fit(X[~new], y[~new])
print(f"Accuracy on a new subject: {clf.score(X[new], y[new]):.2f}")

# %%
# The attributions must add up to the change in score; the gap says how nearly they do. With a
# text model in place of ``"random"``, ``WordsDisplay(attribution).plot()`` shows the words too.

attribution = integrated_gradients(clf, X[new], y[new])
print(f"Completeness gap: {attribution.gap:.2%}")

_, axes = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
for kind, ax in zip([ScalpDisplay, ChannelTimeDisplay, ChannelFrequencyDisplay], axes, strict=True):
    kind(attribution).plot(ax)

# %%
# Classes repeat within a batch, so the contrastive loss has a floor well above zero. In the shared
# space, trials gather around their description's star.

_, axes = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
LossDisplay.from_estimator(clf, ax=axes[0])
EmbeddingDisplay.from_estimator(clf, X[new], y[new], method="pca", ax=axes[1])
