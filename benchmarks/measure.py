"""Timing in turns, measuring memory, and writing results."""

import ctypes
import importlib.util
import re
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd

RESULTS = Path(__file__).parent / "results"


def in_turns(jobs, repeats=5, warm_up=True):
    """Run each of the named `jobs` in turn, `repeats` times; return their times in seconds."""
    times = {name: [] for name in jobs}
    for _ in range(repeats + warm_up):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: np.array(values[warm_up:]) for name, values in times.items()}


def ratio(ours, peer):
    """Summarise paired times: the medians, and the peer's time over ours with its range."""
    ratios = peer / ours
    return {
        "sklas_ms": 1e3 * np.median(ours),
        "peer_ms": 1e3 * np.median(peer),
        "ratio": np.median(ratios),
        "ratio_min": ratios.min(),
        "ratio_max": ratios.max(),
    }


def private_mb():
    return int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def watch(job):
    """Return the peak private memory of `job`, in MB. Linux only."""
    ctypes.CDLL(None).malloc_trim(0)  # Or it could reuse freed pages unseen.
    done, samples = threading.Event(), [private_mb()]

    def sample():
        while not done.wait(0.002):
            samples.append(private_mb())

    threading.Thread(target=sample, daemon=True).start()
    job()
    done.set()
    return {"added_mb": max(samples) - samples[0], "peak_mb": max(samples)}


def has_peer(module):
    """Tell whether a peer is installed, and say so if it is not."""
    found = importlib.util.find_spec(module) is not None
    if not found:
        print(f"{module} is missing, so it is not compared.", file=sys.stderr)
    return found


def report(name, rows, key=None):
    """Print `rows` and write them to ``results/<name>.csv``.

    With `key`, a column's name, only the rows with these values of it are replaced.
    """
    table = pd.DataFrame(rows).round(3)
    print(table.to_string(index=False), flush=True)
    path = RESULTS / f"{name}.csv"
    if key and path.exists():
        earlier = pd.read_csv(path)
        table = pd.concat([earlier[~earlier[key].isin(table[key])], table])
    RESULTS.mkdir(exist_ok=True)
    table.to_csv(path, index=False)


def calibration_error(confidence, right, n_bins=10):
    """Return the expected calibration error, over bins of equal width."""
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)
