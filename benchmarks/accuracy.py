"""Default decoders on the motor-imagery protocols, and sentence embeddings on unseen classes.

python benchmarks/accuracy.py [mi-wide mi-motor unseen unseen-simulated speech] [--seeds 3]
"""

import argparse
import time

import numpy as np
import pandas as pd
import recordings
from measure import calibration_error, report
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline

from sklas import FBCCA, FBCSPLDA, LaSClassifier
from sklas.datasets import simulate_speech, simulate_ssvep
from sklas.model_selection import LeaveClassesOut, zero_shot_scorer
from sklas.preprocessing import EuclideanAlignment
from sklas.prompts import shuffled


def by_subject(model, X, y):
    """Cross-validate. The second half of the subjects played no part in choosing defaults."""
    probabilities, seconds = np.empty((len(y), len(set(y)))), []
    for train, test in GroupKFold(5).split(X, y, X.subjects):
        start = time.process_time()
        probabilities[test] = clone(model).fit(X[train], y[train]).predict_proba(X[test])
        seconds.append(time.process_time() - start)
    right = np.unique(y)[probabilities.argmax(1)] == y
    return {
        "accuracy": right.mean(),
        "later_subjects": right[X.subjects > np.median(np.unique(X.subjects))].mean(),
        "calibration_error": calibration_error(probabilities.max(1), right),
        "processor_s_per_fold": np.mean(seconds),
    }


def mi_wide(seed):
    X, y, _ = recordings.motor_imagery((0.3, 40))
    yield "LaS eegnet", by_subject(LaSClassifier(prompts=recordings.HANDS, random_state=seed), X, y)


def mi_motor(seed):
    X, y, _ = recordings.motor_imagery((8, 30))
    model = LaSClassifier("tangent", prompts=recordings.HANDS, random_state=seed)
    yield "aligned LaS tangent", by_subject(make_pipeline(EuclideanAlignment(), model), X, y)
    if seed == 0:
        yield "aligned FBCSP-LDA", by_subject(make_pipeline(EuclideanAlignment(), FBCSPLDA()), X, y)


def zero_shot(X, y, prompts, splits, seed, **params):
    def score(model, splits):
        found = cross_validate(
            model, X, y, cv=splits, scoring=zero_shot_scorer, error_score="raise"
        )
        return {"accuracy": found["test_unseen"].mean(), "all_candidates": found["test_all"].mean()}

    model = LaSClassifier(
        prompts=prompts, window=1.0, decision_time=1.0, random_state=seed, **params
    )
    yield "LaS eegnet", score(model, splits)
    for split in splits:
        model.set_params(prompts=shuffled(prompts, y[split[0]], seed))
        yield "LaS eegnet, shuffled descriptions", score(model, [split])
    if seed == 0:
        yield "FBCCA", score(FBCCA(recordings.frequencies(y), decision_time=1.0), splits)


def unseen(seed):
    X, y, _ = recordings.ssvep()
    splits = list(LeaveClassesOut(3).split(X, y))
    yield from zero_shot(X, y, recordings.ssvep_prompts(phases=False), splits, seed)


def unseen_simulated(seed):
    freqs = 8 + 0.2 * np.arange(40)
    X, y, prompts = simulate_ssvep(freqs, n_subjects=4, n_repeats=4, strength=3, random_state=seed)
    X = X[..., 35:]
    yield from zero_shot(X, y, prompts, list(LeaveClassesOut(8).split(X, y))[2::3], seed)


def speech(seed):
    X, y, prompts = simulate_speech(random_state=seed)
    test = np.arange(len(y)) % 610 >= 488
    model = LaSClassifier("duin", prompts=prompts, max_epochs=12, random_state=seed)
    right = model.fit(X[~test], y[~test]).predict(X[test]) == y[test]
    yield (
        "LaS duin",
        {"accuracy": right.mean(), "worst_subject": right.reshape(3, -1).mean(1).min()},
    )


if __name__ == "__main__":
    protocols = {
        f.__name__.replace("_", "-"): f
        for f in (mi_wide, mi_motor, unseen, unseen_simulated, speech)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocols", nargs="*", default=list(protocols))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    for name in args.protocols:
        rows = [
            {"protocol": name, "decoder": decoder, "seed": seed} | figures
            for seed in range(args.seeds)
            for decoder, figures in protocols[name](seed)
        ]
        means = pd.DataFrame(rows).groupby(["protocol", "decoder", "seed"]).mean()
        report("accuracy", means.reset_index(), key="protocol")
