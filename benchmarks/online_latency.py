"""One live decision against braindecode's ``predict`` on one trial, and an hour's memory.

    python benchmarks/online_latency.py [latency memory] [--encoders eegnet conformer]

A decision is one ``push`` of 0.1 s of samples that completes a window. Both sides have the same
architecture and window, on simulated data. braindecode is given a window that is already cut and
filtered.
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
import psutil
from measure import has_peer, in_turns, report
from sklearn.pipeline import make_pipeline
from speed_networks import SHAPES, make_peer, make_sklas, simulate

from sklas.online import SlidingDecoder
from sklas.preprocessing import BandPass

FILTER = BandPass(1, 40, causal=True)


def latency(encoder, shape, repeats):
    X, y = simulate(shape, 4)
    sfreq = SHAPES[shape]
    chunk = X[1, :, : round(0.1 * sfreq)]
    clf = make_sklas(encoder, shape, 1, "cpu").fit(X, y)

    def decide(live):
        (decision,) = live.push(chunk)
        return decision

    jobs = {}
    for name, model in {"decision": clf, "with filter": make_pipeline(FILTER, clf)}.items():
        live = SlidingDecoder(model, sfreq=sfreq)
        live.push(X[0])
        jobs[name] = partial(decide, live)
    jobs["predict"] = partial(clf.predict, X[:1])
    if has_peer("braindecode"):
        jobs["braindecode"] = partial(make_peer(encoder, shape, 1, "cpu").fit(X, y).predict, X[:1])
    times = in_turns(jobs, repeats)
    peer = np.percentile(times.get("braindecode", np.nan), [50, 99])
    for name, seconds in times.items():
        median, p99 = np.percentile(seconds, [50, 99])
        yield {
            "case": f"{encoder} {shape}",
            "call": name,
            "median_ms": 1e3 * median,
            "p99_ms": 1e3 * p99,
            "median_share": median / peer[0],
            "p99_share": p99 / peer[1],
        }


def memory(shape="32x250"):
    """Replay an hour, in chunks of 0.1 s with timestamps, and note the process's memory."""
    X, y = simulate(shape, 60)
    sfreq = SHAPES[shape]
    clf = make_sklas("eegnet", shape, 1, "cpu").fit(X, y)
    live = SlidingDecoder(make_pipeline(FILTER, clf), sfreq=sfreq)
    signal, n_decisions, start = np.hstack(X), 0, time.process_time()
    for minute in range(1, 61):
        for at in np.arange(signal.shape[1]).reshape(600, -1):
            n_decisions += len(live.push(signal[:, at], 60 * minute + at / sfreq))
        if minute == 1 or minute % 10 == 0:
            yield {
                "minute": minute,
                "decisions": n_decisions,
                "resident_mb": psutil.Process().memory_info().rss / 1e6,
                "cpu_s": time.process_time() - start,
            }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["latency", "memory"])
    parser.add_argument("--encoders", nargs="+", default=["eegnet", "conformer"])
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=list(SHAPES))
    parser.add_argument("--repeats", type=int, default=500)
    args = parser.parse_args()
    if "latency" in args.parts:
        cases = [(encoder, shape) for encoder in args.encoders for shape in args.shapes]
        rows = [row for case in cases for row in latency(*case, args.repeats)]
        report("online_latency", rows, key="case")
    if "memory" in args.parts:
        report("online_memory", list(memory()))
