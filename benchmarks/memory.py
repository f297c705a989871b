"""Peak private memory that a call adds, each in a fresh process. Linux only; simulated data.

    python benchmarks/memory.py [fit windows corpus]

``corpus`` writes 10 GB to the temporary folder.
"""

import multiprocessing
import sys
import tempfile

import numpy as np
from measure import has_peer, report, watch
from speed_networks import make_peer, make_sklas, simulate

from sklas import PrimeDecoder, Trials
from sklas._data.montage import TEMPLATE


def fit(side, n_trials):
    make = {"sklas": make_sklas, "braindecode": make_peer}[side]
    make("eegnet", "8x256", 1, "cpu").fit(*simulate("8x256", 64))
    X, y = simulate("64x640", n_trials)
    return watch(lambda: make("eegnet", "64x640", 1, "cpu").fit(X, y))


def windows(stride):
    X, y = simulate("22x1000", 64)
    model = make_sklas("eegnet", "22x1000", 1, "cpu").set_params(window=1.0, window_mode="sliding")
    model.fit(X[:4], y[:4])
    return watch(lambda: model.set_params(stride=stride).fit(X, y).predict(X))


def pretrain(folder, n_trials):
    model = PrimeDecoder(max_epochs=1, validation_fraction=0, random_state=0)
    return watch(lambda: model.pretrain(Trials.open(folder)[:n_trials]))


def apart(job, *args):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(job, args)


def cases(name):
    if name == "fit":
        for n_trials in (256, 1024):
            for side in ["sklas"] + ["braindecode"] * has_peer("braindecode"):
                yield f"{side}, {n_trials} trials of 64x640", apart(fit, side, n_trials)
    if name == "windows":
        for stride in (0.2, 0.02):
            yield f"{round(3 / stride) + 1} windows a trial", apart(windows, stride)
    if name == "corpus":
        with tempfile.TemporaryDirectory() as folder:
            data = (
                np.random.default_rng(0).standard_normal((385, 65, 2000), np.float32).astype("f2")
            )
            for subject in range(100):
                Trials(data, sfreq=200, ch_names=TEMPLATE, subjects=subject).append_to(folder)
            for gigabytes in (1, 10):
                yield f"{gigabytes} GB", apart(pretrain, folder, 3850 * gigabytes)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("fit", "windows", "corpus"):
        report("memory", [{"call": name, "case": case} | mb for case, mb in cases(name)], "call")
