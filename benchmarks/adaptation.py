"""Every adaptation head, on SSVEP blocks and across motor-imagery recording days.

python benchmarks/adaptation.py [CASE ...] [--seeds 1] [--models FOLDER]
"""

import argparse
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
import recordings
from measure import report
from sklearn.model_selection import GroupKFold
from ssvep_accuracy import new_user_models

from sklas import LaSClassifier
from sklas.adaptation import (
    DualProLIP,
    FineTune,
    LinearProbe,
    LPPlusPlus,
    MLPProbe,
    ProLIP,
    SubjectAdapter,
)

ANY_NETWORK = (SubjectAdapter, LinearProbe, MLPProbe, FineTune)
ALL_HEADS = (*ANY_NETWORK, LPPlusPlus, ProLIP, DualProLIP)


def compare(heads, model, X, y, calibration, test, amount, seed):
    yield {"head": "unadapted", "amount": amount, "accuracy": model.score(X[test], y[test])}
    for kind in heads:
        head = kind(model)
        if "random_state" in head.get_params():
            head.set_params(random_state=seed)
        start = process_time()
        head.fit(X[calibration], y[calibration])
        row = {"head": kind.__name__, "amount": amount, "fit_cpu_s": process_time() - start}
        yield row | {"accuracy": head.score(X[test], y[test])}


def by_blocks(heads, model, data, subject, seed):
    """Calibrate on a subject's first 1 to 4 blocks, and test on the others."""
    X, y, block = data
    own = X.subjects == subject
    for k in range(1, 5):
        yield from compare(heads, model, X, y, own & (block < k), own & (block >= k), k, seed)


def ssvep_harmonic(seed, folder):
    data = recordings.ssvep()
    for subject, model in new_user_models(data.X, data.y, seed, folder):
        yield from by_blocks(ANY_NETWORK, model, data, subject, seed)


def ssvep_eegnet(seed, folder):
    """The paper's kind of model, trained with two subjects left out at a time."""
    X, y, _ = data = recordings.ssvep()
    settings = {"window": 1.0, "decision_time": 1.0, "random_state": seed, "verbose": False}
    for train, test in GroupKFold(5).split(y, groups=X.subjects):
        model = LaSClassifier("eegnet", prompts=recordings.ssvep_prompts(False), **settings)
        model.fit(X[train], y[train])
        for subject in np.unique(X.subjects[test]):
            yield from by_blocks(ALL_HEADS, model, data, subject, seed)


def motor_imagery(seed, folder):
    """Train on days 1 and 2 of everyone, calibrate on trials of day 3, and test on days 4 and 5."""
    X, y, day = recordings.load("bci_iv_2b")
    model = LaSClassifier(prompts=recordings.HANDS, random_state=seed, verbose=False)
    model.fit(X[day < 3], y[day < 3])
    for subject in np.unique(X.subjects):
        own = X.subjects == subject
        by_class = [np.flatnonzero(own & (day == 3) & (y == label)) for label in recordings.HANDS]
        for n in (1, 10, 60):
            calibration = np.sort(np.concatenate([rows[:n] for rows in by_class]))
            yield from compare(ALL_HEADS, model, X, y, calibration, own & (day > 3), n, seed)


CASES = {"harmonic": ssvep_harmonic, "motor-imagery": motor_imagery, "eegnet": ssvep_eegnet}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {list(CASES)}; by default all")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--models", type=Path, help="keep and reuse the harmonic models here")
    options = parser.parse_args()
    for name in options.cases or CASES:
        rows = [row for seed in range(options.seeds) for row in CASES[name](seed, options.models)]
        table = pd.DataFrame(rows).groupby(["head", "amount"], sort=False).mean().reset_index()
        table.insert(0, "case", name)
        report("adaptation", table.assign(seeds=options.seeds), "case")
