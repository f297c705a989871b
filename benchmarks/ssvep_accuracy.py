"""The SSVEP protocols, with default settings and decisions after one second.

    python benchmarks/ssvep_accuracy.py [PROTOCOL ...] [--seeds 3] [--models FOLDER]

Designs were chosen on the odd-numbered subjects, so the even-numbered ones are also reported alone.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from time import process_time

import numpy as np
import recordings
from measure import report

import sklas
from sklas import FBCCA, TDCA, TRCA, LaSClassifier
from sklas.adaptation import SubjectAdapter
from sklas.datasets import simulate_ssvep

ONE_SECOND = {"decision_time": 1.0}
FIT_SECONDS = []


def harmonic(X, y, prompts, seed, path=None):
    """Fit the harmonic decoder, or with `path` reuse the one that an earlier run left there."""
    if path and path.exists():
        return sklas.load(path)
    start = process_time()
    model = LaSClassifier("harmonic", prompts=prompts, random_state=seed, verbose=False)
    model.fit(X, y).set_params(**ONE_SECOND)
    FIT_SECONDS.append(process_time() - start)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        model.save(path)
    return model


def new_user_models(X, y, seed, folder):
    """Yield each subject of nakanishi2015 with a model that has not seen them."""
    for subject in np.unique(X.subjects):
        others, path = (
            X.subjects != subject,
            folder and folder / f"seed{seed}-sub{subject}.safetensors",
        )
        yield subject, harmonic(X[others], y[others], recordings.ssvep_prompts(), seed, path)


def unseen(seed, folder):
    X, y, _ = recordings.ssvep()
    freqs = recordings.frequencies(y)
    for first in range(3):
        labels = sorted(freqs, key=freqs.get)[first::3]
        held = np.isin(y, labels)
        model = harmonic(X[~held], y[~held], recordings.ssvep_prompts(), seed).with_candidates(
            labels
        )
        methods = {
            "harmonic": model,
            "harmonic, phases withheld": model.with_candidates(labels).set_params(
                prompts=recordings.ssvep_prompts(phases=False)
            ),
            "FBCCA, 3 bands": _fbcca(X, freqs, 3).with_candidates(labels),
        }
        for subject in np.unique(X.subjects):
            test = held & (X.subjects == subject)
            for name, method in methods.items():
                yield "12 flickers, 4 unseen", name, subject, method.score(X[test], y[test])


def new_user(seed, folder):
    X, y, block = recordings.ssvep()
    freqs = recordings.frequencies(y)
    for subject, model in new_user_models(X, y, seed, folder):
        own = X.subjects == subject
        for name, method in {"harmonic": model, "FBCCA, 3 bands": _fbcca(X, freqs, 3)}.items():
            yield "no calibration", name, subject, method.score(X[own], y[own])
        for seconds in (0.3, 0.5, 2.0):
            view = model.with_candidates(None).set_params(decision_time=seconds)
            yield f"no calibration, {seconds} s", "harmonic", subject, view.score(X[own], y[own])
        splits = [("1 block", block < 1)] + [("4 blocks", block != b) for b in range(5)]
        for case, calibration in splits:
            yield from _calibrated(model, freqs, X, y, own & calibration, own & ~calibration, case)


def kalunga(seed, folder):
    X, y, _ = recordings.load("kalunga2016")
    X, freqs = X[..., round(2 * X.sfreq) :], recordings.frequencies(y)
    prompts = {label: f"An SSVEP at {label}." for label in freqs} | {
        "rest": "The participant rests."
    }
    for subject in np.unique(X.subjects):
        own = X.subjects == subject
        model, flicker = harmonic(X[~own], y[~own], prompts, seed), own & (y != "rest")
        methods = {
            "harmonic": model.with_candidates(list(freqs)),
            "FBCCA": _fbcca(X, freqs, 5),
            "FBCCA, 3 bands": _fbcca(X, freqs, 3),
        }
        for name, method in methods.items():
            yield "3 flickers", name, subject, method.score(X[flicker], y[flicker])
        yield "with rest", "harmonic", subject, model.score(X[own], y[own])


def simulated(seed, folder):
    """Forty simulated flickers, 0.2 Hz and 90 degrees apart: train on 6 subjects, test on 4."""
    steps = np.arange(40)
    X, y, prompts = simulate_ssvep(
        8 + 0.2 * steps, steps % 4 * 90, n_subjects=10, n_repeats=3, duration=3, random_state=seed
    )
    X, freqs, subjects = X[..., 35:], recordings.frequencies(y), np.unique(X.subjects)
    train = np.isin(X.subjects, subjects[:6])
    model = harmonic(X[train], y[train], prompts, seed)
    for subject in subjects[6:]:
        own = X.subjects == subject
        for name, method in {"harmonic": model, "FBCCA": _fbcca(X, freqs, 5)}.items():
            yield "no calibration", name, subject, method.score(X[own], y[own])
        first = np.zeros(len(y), dtype=bool)
        first[np.flatnonzero(own)[np.unique(y[own], return_index=True)[1]]] = True
        yield from _calibrated(model, freqs, X, y, first, own & ~first, "1 block")


def _calibrated(model, freqs, X, y, calibration, test, case):
    methods = {"SubjectAdapter": SubjectAdapter(model), "TDCA": TDCA(freqs, **ONE_SECOND)}
    if calibration.sum() > len(freqs):
        methods["TRCA"] = TRCA(**ONE_SECOND)
    for name, method in methods.items():
        method.fit(X[calibration], y[calibration])
        yield case, name, X[test].subjects[0], method.score(X[test], y[test])


def _fbcca(X, freqs, size):
    return FBCCA(freqs, bands=size, n_harmonics=size, **ONE_SECOND).fit(X)


PROTOCOLS = {"new-user": new_user, "unseen": unseen, "kalunga": kalunga, "simulated": simulated}


def summarise(protocol, n_seeds, folder):
    found = defaultdict(list)
    for seed in range(n_seeds):
        for case, method, subject, accuracy in PROTOCOLS[protocol](seed, folder):
            found[case, method].append((seed, subject, accuracy))
    for (case, method), rows in found.items():
        seeds, subjects, accuracy = np.array(rows, dtype=float).T
        yield {
            "protocol": protocol,
            "case": case,
            "method": method,
            "accuracy": accuracy.mean(),
            "seed_sd": np.std([accuracy[seeds == seed].mean() for seed in range(n_seeds)]),
            "even_subjects": accuracy[subjects % 2 == 0].mean(),
            "seeds": n_seeds,
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocols", nargs="*", help=f"any of {list(PROTOCOLS)}; by default all")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--models", type=Path, help="keep and reuse the new-user models here")
    options = parser.parse_args()
    for name in options.protocols or PROTOCOLS:
        report("ssvep_accuracy", list(summarise(name, options.seeds, options.models)), "protocol")
        if FIT_SECONDS:
            print(f"A fit took {np.median(FIT_SECONDS):.1f} s of CPU time (median).", flush=True)
            FIT_SECONDS.clear()
