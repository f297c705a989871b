"""``fit`` plus ``predict`` of TRCA and TDCA against MOABB and MetaBCI, on nakanishi2015.

    python benchmarks/speed_trca.py [--subjects 10]

Four blocks calibrate and the fifth is decoded, from the first second, in five sub-bands. Each
subject is one timing, in which the libraries take turns.
"""

import argparse
from collections import defaultdict
from functools import partial

import mne
import numpy as np
import recordings
from measure import has_peer, in_turns, ratio, report

from sklas import TDCA, TRCA
from sklas._signal.filterbank import band_weights, chebyshev, ssvep_bands

SFREQ, N_DELAYS = 256, 5


def ours(name, freqs, X, y, X_test):
    labels = dict(enumerate(freqs))
    model = TRCA(SFREQ) if name == "TRCA" else TDCA(labels, sfreq=SFREQ)
    return model.fit(X[..., :SFREQ], y).predict(X_test[..., :SFREQ])


def moabb(name, freqs, X, y, X_test):
    from moabb.pipelines import classification

    info = mne.create_info(X.shape[1], SFREQ, "eeg")
    train, test = (mne.EpochsArray(x[..., :SFREQ], info, verbose="error") for x in (X, X_test))
    model = getattr(classification, f"SSVEP_{name}")().fit(train, freqs[y].astype(str))
    return np.searchsorted(freqs, np.array(model.predict(test), dtype=float))


def metabci(name, freqs, X, y, X_test):
    from metabci.brainda.algorithms import decomposition

    bank, weights = [chebyshev(band, SFREQ) for band in ssvep_bands(5, SFREQ)], band_weights(5)
    if name == "TRCA":
        model = decomposition.FBTRCA(bank, filterweights=weights).fit(X[..., :SFREQ].copy(), y)
        X_test = X_test[..., :SFREQ]
    else:
        # It asks for real samples after the window, where ours has zeros.
        references = decomposition.generate_cca_references(freqs, SFREQ, 1, n_harmonics=5)
        model = decomposition.FBTDCA(bank, N_DELAYS, 8, weights).fit(X.copy(), y, Yf=references)
    return model.predict(X_test.copy())


def race(name, libraries, n_subjects):
    X, labels, block = recordings.ssvep(n_subjects)
    freqs, y = np.unique([float(label[:-3]) for label in labels], return_inverse=True)
    data, times, hits = (
        np.asarray(X[..., : SFREQ + N_DELAYS], dtype=float),
        defaultdict(list),
        defaultdict(list),
    )
    for number, subject in enumerate(np.unique(X.subjects)):
        train, test = ((X.subjects == subject) & rows for rows in (block < 4, block == 4))
        inputs = name, freqs, data[train], y[train], data[test]
        found = {}

        def job(library, inputs=inputs, found=found):
            found[library] = libraries[library](*inputs)

        jobs = {library: partial(job, library) for library in libraries}
        for library, seconds in in_turns(jobs, 1, warm_up=number == 0).items():
            times[library].extend(seconds)
            hits[library].extend(found[library] == y[test])
    for peer in libraries.keys() - {"sklas"} or ["sklas"]:
        accuracy = {"sklas_accuracy": np.mean(hits["sklas"]), "peer_accuracy": np.mean(hits[peer])}
        timing = ratio(np.array(times["sklas"]), np.array(times[peer]))
        yield {"method": name, "peer": peer} | timing | accuracy


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help="TRCA, TDCA or by default both")
    parser.add_argument("--subjects", type=int, default=10)
    options = parser.parse_args()
    peers = {peer.__name__: peer for peer in (moabb, metabci) if has_peer(peer.__name__)}
    for method in options.methods or ("TRCA", "TDCA"):
        report(
            "speed_trca", list(race(method, {"sklas": ours} | peers, options.subjects)), "method"
        )
