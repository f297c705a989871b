"""
Which decoder suits motor imagery?
==================================

Cross-validate by subject on simulated recordings, with and without aligning each subject.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from sklas import FBCSPLDA, LaSClassifier
from sklas.datasets import simulate_motor_imagery
from sklas.preprocessing import BandPass, EuclideanAlignment

X, y, prompts = simulate_motor_imagery(random_state=0)
print(prompts)

# %%
# ``text_encoder="random"`` keeps this example offline. Leave it out to use a sentence model.
words = {"prompts": prompts, "text_encoder": "random", "random_state": 0}
tangent = LaSClassifier("tangent", **words)
decoders = {
    "FBCSP-LDA": FBCSPLDA(),
    "LaS, EEGNet": LaSClassifier("eegnet", max_epochs=40, **words),
    "LaS, tangent": tangent,
    "LaS, tangent, aligned": make_pipeline(BandPass(8, 30), EuclideanAlignment(), tangent),
}

_, ax = plt.subplots(figsize=(6, 2.5), layout="constrained")
for name, decoder in decoders.items():
    scores = cross_val_score(decoder, X, y, groups=X.subjects, cv=GroupKFold(3))
    ax.plot(scores, [name] * len(scores), "o")
ax.axvline(0.5, color="grey", linestyle=":")
ax.set(xlabel="Accuracy on new subjects, by fold (simulated)", xlim=(0.45, 1))
plt.show()
