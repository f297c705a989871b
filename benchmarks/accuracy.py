"""Default decoders on the motor-imagery protocols.

python benchmarks/accuracy.py [mi-wide mi-motor] [--seeds 3]
"""

import argparse
import time

import numpy as np
import recordings
from measure import calibration_error, report
from sklearn.base import clone
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline

from sklas import FBCSPLDA, LaSClassifier
from sklas.preprocessing import EuclideanAlignment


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


if __name__ == "__main__":
    protocols = {"mi-wide": mi_wide, "mi-motor": mi_motor}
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
        report("accuracy", rows, key="protocol")
