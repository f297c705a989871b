"""Dynamic stopping against the best fixed window, and calibration, on SSVEP-new-user.

    python benchmarks/online_stopping.py [fbcca harmonic] [--seeds 0 1 2] [--models FOLDER]

Each subject is left out in turn; the model and the threshold both come from the other nine. The
fixed window is the one that is best for the scored subjects, which favours it. ITR is the mean over
subjects with 0.5 s for the gaze to shift. An abstention takes its time and carries no information.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import recordings
from measure import calibration_error, report

from sklas import FBCCA, LaSClassifier, load
from sklas.metrics import information_transfer_rate
from sklas.online import DynamicStopping

ERROR_RATES = (0.05, 0.1, 0.2)


def make_decoder(name, y, seed):
    if name == "fbcca":
        return FBCCA(recordings.frequencies(y), bands=3, n_harmonics=3)
    prompts = recordings.ssvep_prompts()
    return LaSClassifier("harmonic", prompts=prompts, random_state=seed, verbose=False)


def fitted_stopper(name, X, y, seed, path):
    if path and path.exists():
        return load(path)
    stopper = DynamicStopping(make_decoder(name, y, seed), min_time=0.3, cv=3).fit(X, y)
    if path:
        stopper.save(path)
    return stopper


def summary(is_right, decided, times, subjects, n_classes):
    """Return the figures of one way to stop, from arrays of shape (n_trials,)."""
    trials = pd.DataFrame({"guess": is_right, "hit": is_right & decided, "decided": decided})
    trials["time"] = times
    means = trials.groupby(subjects).mean()
    accuracy = (means.hit / means.decided).fillna(0)

    return {
        "error_rate": 1 - trials.hit.sum() / trials.decided.sum(),
        "worst_subject": 1 - accuracy[means.decided > 0].min(),
        "abstained": 1 - trials.decided.mean(),
        "seconds": trials.time.mean(),
        "itr": np.mean(means.decided * information_transfer_rate(accuracy, n_classes, means.time)),
        "itr_guessing": information_transfer_rate(means.guess, n_classes, means.time).mean(),
    }


def calibration(confidence, is_right):
    means = {"accuracy": is_right.mean(), "confidence": confidence.mean()}
    return means | {"calibration_error": calibration_error(confidence, is_right)}


def evaluate(name, seed, folder):
    X, y, _ = recordings.ssvep()
    evidence, stops = [], {rate: [] for rate in ERROR_RATES}
    for subject in dict.fromkeys(X.subjects):
        is_new = X.subjects == subject
        path = folder and folder / f"{name}-seed{seed}-sub{subject}.safetensors"
        stopper = fitted_stopper(name, X[~is_new], y[~is_new], seed, path)
        cuts = [X[is_new, :, : round(time * X.sfreq)] for time in stopper.times_]
        evidence.append([stopper.estimator_.predict_proba(cut) for cut in cuts])
        for rate in ERROR_RATES:
            stops[rate].append(stopper.set_params(error_rate=rate).decide(X[is_new])[:3])

    classes, run = stopper.classes_, {"run": f"{name} seed {seed}"}
    by_time = dict(zip(stopper.times_, np.concatenate(evidence, axis=1), strict=True))
    always = np.ones(len(y), dtype=bool)
    windows = [
        summary(classes[proba.argmax(1)] == y, always, time, X.subjects, len(classes))
        for time, proba in by_time.items()
    ]
    rows = [{"asked": np.nan} | max(windows, key=lambda row: row["itr"])]
    for rate, folds in stops.items():
        labels, decided, times = map(np.concatenate, zip(*folds, strict=True))
        rows.append(
            {"asked": rate} | summary(labels == y, decided, times, X.subjects, len(classes))
        )
    rows = [run | row | {"itr_gain": row["itr"] / rows[0]["itr"] - 1} for row in rows]
    report("online_stopping", rows, key="run")

    rows = [
        run
        | {"seconds": time}
        | calibration(by_time[time].max(1), classes[by_time[time].argmax(1)] == y)
        for time in (0.5, 1.0, 2.0, 3.0)
    ]
    report("online_calibration", rows, key="run")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("decoders", nargs="*", default=["fbcca", "harmonic"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--models", type=Path, help="keep fitted models here, and reuse them")
    args = parser.parse_args()
    for name in args.decoders:
        for seed in args.seeds:
            evaluate(name, seed, args.models)
