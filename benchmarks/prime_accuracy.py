"""One small PrimeDecoder over three datasets: in-domain, fine-tuned and zero-shot.

    python benchmarks/prime_accuracy.py [baselines scratch pretrained aligned augmented] [--seeds 3]

The last quarter of each dataset's subjects (of each group, for ADHD) is tested, and is never
trained or pretrained on. Figures are balanced accuracies, for each seed.
"""

import argparse
import time
import warnings

import numpy as np
import recordings
from measure import report
from sklearn.metrics import balanced_accuracy_score

from sklas import FBCSPLDA, LaSClassifier, PrimeDecoder, Trials
from sklas.adaptation import FineTune
from sklas.preprocessing import BandPass, EuclideanAlignment, Resample

PROMPTS = recordings.HANDS | {
    "rest": "The participant is resting.",
    "mental_arithmetic": "The participant is doing mental arithmetic.",
    "control": "A healthy child.",
    "adhd": "A child with ADHD.",
}
INSTRUCTIONS = {
    "physionet_mi": "Decode motor imagery",
    "bci_iv_2b": "Decode motor imagery",
    "eegmat": "Classify the mental workload",
    "adhd": "Detect attention disorder",
}


def split(name):
    X, y, _ = recordings.load(name)
    X, test = BandPass(0.3, 40).transform(X), np.zeros(len(y), dtype=bool)
    for label in np.unique(y):
        subjects = np.unique(X.subjects[y == label])
        test |= np.isin(X.subjects, subjects[-round(len(subjects) / 4) :])
    return (X[~test], y[~test]), (X[test], y[test])


def score(model, X, y):
    return balanced_accuracy_score(y, model.predict(X))


def baselines(splits, seed):
    for name, (train, test) in splits.items():
        for encoder in ("eegnet", "tangent"):
            model = LaSClassifier(encoder, prompts=PROMPTS, random_state=seed).fit(*train)
            yield name, f"LaS {encoder}", score(model, *test)
    X, y, day = recordings.motor_imagery((8, 30), "bci_iv_2b")
    csp, scores = FBCSPLDA(bands=[(8, 30)], n_pairs=3, n_selected=None), []
    for subject in np.unique(X.subjects):
        train, test = ((X.subjects == subject) & days for days in (day <= 3, day > 3))
        scores.append(score(csp.fit(X[train], y[train]), X[test], y[test]))
    yield "bci_iv_2b", "CSP+LDA, calibrated on days 1-3", np.mean(scores)


def scratch(splits, seed, pretrain=False):
    X = Trials.concat(train[0] for train, _ in splits.values())
    y = np.concatenate([train[1] for train, _ in splits.values()])
    model = PrimeDecoder(prompts=PROMPTS, instructions=INSTRUCTIONS, random_state=seed)
    start = time.process_time()
    if pretrain:
        model.set_params(max_epochs=10).pretrain(X).set_params(max_epochs=None)
    model.fit(X, y)
    yield "all three", "processor seconds to train", time.process_time() - start
    for name, (train, test) in splits.items():
        yield name, "in-domain", score(model, *test)
        yield name, "fine-tuned", score(FineTune(model, random_state=seed).fit(*train), *test)
    X, y, _ = recordings.load("bci_iv_2b")
    yield "bci_iv_2b", "zero-shot", score(model.with_candidates(list(recordings.HANDS)), X, y)


def pretrained(splits, seed):
    yield from scratch(splits, seed, pretrain=True)


def aligned(splits, seed):
    X, y, _ = recordings.motor_imagery((8, 30))
    X_new, y_new, _ = recordings.motor_imagery((8, 30), "bci_iv_2b")
    align = EuclideanAlignment().fit_transform
    # Alignment mixes channels, so the source is aligned on the electrodes that the target has.
    X, X_new = align(X[:, ["C3..", "Cz..", "C4.."]]), align(X_new)
    model = PrimeDecoder(prompts=recordings.HANDS, instructions=INSTRUCTIONS, random_state=seed)
    yield "bci_iv_2b", "zero-shot", score(model.fit(X, y), X_new, y_new)
    tangent = LaSClassifier("tangent", prompts=recordings.HANDS, random_state=seed).fit(X, y)
    yield (
        "bci_iv_2b",
        "zero-shot LaS tangent",
        score(tangent, Resample(160).transform(X_new), y_new),
    )


def augmented(splits, seed):
    """Stand in for another headset with a third of PhysioNet's training subjects."""
    (X, y), _ = splits["physionet_mi"]
    held = np.isin(X.subjects, np.unique(X.subjects)[::3])
    narrow = BandPass(8, 30).transform(X[held])
    views = {
        "0.3-40 Hz": X[held],
        "8-30 Hz": narrow,
        "8-30 Hz at C3, Cz and C4": narrow[:, ["C3..", "Cz..", "C4.."]],
    }
    model = PrimeDecoder(prompts=recordings.HANDS, instructions=INSTRUCTIONS, random_state=seed)
    for augment in ([], ["band"], ["band", "montage"]):
        model.set_params(augment=augment).fit(X[~held], y[~held])
        for name, view in views.items():
            yield name, " and ".join(augment) or "none", score(model, view, y[held])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Only .* of the 65")
    runs = {run.__name__: run for run in (baselines, scratch, pretrained, aligned, augmented)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=list(runs))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    splits = {name: split(name) for name in ("physionet_mi", "eegmat", "adhd")}
    for name in args.runs:
        rows = [
            {"run": name, "seed": seed, "dataset": dataset, "figure": figure, "value": value}
            for seed in range(args.seeds)
            for dataset, figure, value in runs[name](splits, seed)
        ]
        report("prime_accuracy", rows, key="run")
