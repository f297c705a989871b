"""
Can one model learn several tasks?
==================================

Simulated emotion and covert speech differ in labels, electrodes, rate and length. One
``PrimeDecoder`` reads both, and each trial competes among its own dataset's labels.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.metrics import ConfusionMatrixDisplay

from sklas import PrimeDecoder, Trials
from sklas.datasets import simulate_covert_speech, simulate_emotion

emotion = simulate_emotion(n_subjects=5, n_repeats=14, strength=6, duration=1.5, random_state=0)
speech = simulate_covert_speech(
    n_subjects=5, n_repeats=8, strength=4, sfreq=100, duration=1, random_state=0
)
X, y = Trials.concat([emotion.X, speech.X]), np.r_[emotion.y, speech.y]
new = X.subjects == 5

prime = PrimeDecoder(
    prompts=emotion.prompts | speech.prompts,
    instructions={emotion.X.dataset: "Recognize the emotion", speech.X.dataset: "Decode speech"},
    text_encoder="random",
    max_epochs=20,
    batch_size=16,
    random_state=0,
).fit(X[~new], y[~new])

_, ax = plt.subplots(figsize=(5.5, 4.5), layout="constrained")
labels = [*emotion.prompts, *speech.prompts]
ConfusionMatrixDisplay.from_predictions(
    y[new], prime.predict(X[new]), labels=labels, xticks_rotation=60, ax=ax
)
ax.set_title("A new simulated subject")
plt.show()
