"""``sklas demo``: the main job, on simulated recordings."""

from __future__ import annotations

import sys
import time
from typing import Any

from sklearn.model_selection import GroupKFold, cross_val_score

from sklas._estimators.cls import CLSClassifier
from sklas._estimators.fbcca import FBCCA
from sklas._estimators.fbcsp import FBCSPLDA
from sklas._estimators.las import LaSClassifier
from sklas._text.embedder import DEFAULT_TEXT_ENCODER, TextEmbedder
from sklas.datasets import simulate_motor_imagery, simulate_ssvep

_QUICK: dict[str, Any] = {"random_state": 0, "verbose": False}


def run() -> None:
    """Cross-validate three decoders by subject, swap the candidates, and add a class in words."""
    print("All data here are simulated.\n")
    _motor_imagery()
    _new_frequency()


def _motor_imagery() -> None:
    classes = ("left hand", "right hand", "feet")
    X, y, prompts = simulate_motor_imagery(classes, n_subjects=9, n_repeats=20, random_state=0)
    words = {"prompts": prompts, "text_encoder": _text_encoder(list(prompts.values())), **_QUICK}
    decoders = {
        "LaS, tangent": LaSClassifier("tangent", **words),
        "LaS, EEGNet": LaSClassifier("eegnet", max_epochs=40, **words),
        "CLS, EEGNet": CLSClassifier("eegnet", max_epochs=40, **_QUICK),
        "FBCSP-LDA": FBCSPLDA(),
    }
    print("Simulated motor imagery: 9 subjects, 3 folds by subject, chance 0.33")
    for name, decoder in decoders.items():
        start = time.perf_counter()
        scores = cross_val_score(decoder, X, y, groups=X.subjects, cv=GroupKFold(3))
        elapsed = time.perf_counter() - start
        print(f"  {name:<14}{scores.mean():.2f} ± {scores.std():.2f}  {elapsed:5.1f} s", flush=True)

    print("\nSwapping the candidates of one fitted model, on 3 new subjects")
    is_new = X.groups >= sorted(set(X.groups))[6]
    decoder = decoders["LaS, tangent"].fit(X[~is_new], y[~is_new])
    for candidates in (classes, classes[:2], classes[1:]):
        test = is_new & [label in candidates for label in y]
        accuracy = decoder.with_candidates(candidates).score(X[test], y[test])
        print(f"  {', '.join(candidates):<29}{accuracy:.2f}")


def _new_frequency() -> None:
    freqs = {f"{freq} Hz": freq for freq in (8.0, 9.0, 10.0, 11.5, 13.0, 14.0)}
    X, y, prompts = simulate_ssvep(list(freqs.values()), random_state=0)
    label, sentence = "11.5 Hz", prompts.pop("11.5 Hz")
    is_new = X.groups >= sorted(set(X.groups))[4]
    train = ~is_new & (y != label)
    decoder = LaSClassifier("harmonic", prompts=prompts, text_encoder="random", **_QUICK)
    decoder.set_params(max_epochs=30).fit(X[train], y[train])

    print(f'\nSimulated SSVEP: adding a frequency to a fitted model by writing "{sentence}"')
    decoder.set_params(prompts={**prompts, label: sentence}, candidates=list(freqs))
    for name, model in (("LaS, harmonic", decoder), ("FBCCA", FBCCA(freqs).fit(X))):
        right = model.predict(X[is_new]) == y[is_new]
        added = right[y[is_new] == label].mean()
        print(f"  {name:<14}{right.mean():.2f} on all six, {added:.2f} on {label}")


def _text_encoder(texts: list[str]) -> str:
    try:
        TextEmbedder(DEFAULT_TEXT_ENCODER)(texts)
    except ValueError:
        print(
            f"{DEFAULT_TEXT_ENCODER} cannot be loaded, so random vectors stand in.", file=sys.stderr
        )
        return "random"
    return DEFAULT_TEXT_ENCODER
