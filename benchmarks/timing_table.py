"""Every estimator, encoder, head, transformer, attribution and command, through each interface.

    python benchmarks/timing_table.py [estimators encoders heads transformers attributions commands]

The simulated trials have 14 channels and 333 samples at 222 Hz, a shape that nothing was tuned
for. Times are in ms for one trial, 48 and 480; a fit is one epoch. ``growth`` is the last over
the middle one, and 10 is linear. ``mb`` is the peak memory that the call adds to this process.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path

import mne
import numpy as np
from measure import in_turns, report, watch
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import sklas
from sklas import adaptation, inspection, preprocessing
from sklas.datasets import simulate_motor_imagery
from sklas.nn import ENCODERS
from sklas.online import DynamicStopping

SIZES = (1, 48, 480)
INTERFACES = ("array", "Epochs", "Trials", "Pipeline")
FREQS = {"left hand": 9.0, "right hand": 12.0}
QUICK = {"max_epochs": 1, "sfreq": 222, "verbose": False}
WORDS = {"prompts": {k: f"{freq} Hz" for k, freq in FREQS.items()}, "text_encoder": "random"}
TRIALS, y, _ = simulate_motor_imagery(
    n_subjects=1, n_repeats=240, sfreq=222, duration=1.5, random_state=0
)
INFO = mne.create_info(TRIALS.ch_names, 222, "eeg")


@cache
def given_as(interface, n_trials):
    array = np.array(TRIALS[:n_trials])
    if interface == "Epochs":
        return mne.EpochsArray(array, INFO)
    return array if interface == "array" else TRIALS[:n_trials]


def row(name, call, interface, job, sizes=SIZES):
    jobs = {n: partial(job, given_as(interface, n), y[:n]) for n in sizes}
    # Measuring memory also fills the caches. Quick calls are then timed several times.
    start = time.perf_counter()
    added = {n: watch(job)["added_mb"] for n, job in jobs.items()}
    times = in_turns(jobs, 3 if time.perf_counter() - start < 1 else 1, warm_up=False)
    ms = {f"ms_{n}": 1e3 * np.median(times.get(n, np.nan)) for n in SIZES}
    mb = {f"mb_{n}": np.nan if interface == "command line" else added[n] for n in SIZES[1:]}
    names = {"name": name, "call": call, "interface": interface}
    return names | ms | {"growth": ms["ms_480"] / ms["ms_48"]} | mb


def through(interface, estimator):
    if interface == "Pipeline":
        return make_pipeline(preprocessing.Crop(sfreq=222), clone(estimator))
    return clone(estimator)


def fit_and_predict(name, model, interfaces=INTERFACES):
    for interface in interfaces:
        each = through(interface, model)
        yield row(name, "fit", interface, each.fit, SIZES[1:])
        yield row(name, "predict", interface, lambda X, y, each=each: each.predict(X))


def estimators():
    for model in (
        sklas.LaSClassifier(**WORDS, **QUICK),
        sklas.CLSClassifier(**QUICK),
        sklas.PrimeDecoder(ch_names=TRIALS.ch_names, **WORDS, **QUICK),
        sklas.FBCSPLDA(222),
        sklas.FBCCA(FREQS, sfreq=222),
        sklas.TRCA(sfreq=222),
        sklas.TDCA(FREQS, sfreq=222),
        DynamicStopping(sklas.FBCSPLDA(222), error_rate=0.5, stride=0.5, cv=2),
    ):
        yield from fit_and_predict(type(model).__name__, model)


def encoders():
    for name in ENCODERS:
        yield from fit_and_predict(name, sklas.LaSClassifier(name, **WORDS, **QUICK), ["Trials"])


def base():
    return sklas.LaSClassifier(**WORDS, **QUICK).fit(TRIALS, y)


def heads():
    model = base()
    for name in adaptation.__all__:
        yield from fit_and_predict(name, getattr(adaptation, name)(model))


def transformers():
    for step in (
        preprocessing.BandPass(),
        preprocessing.Resample(100),
        preprocessing.Crop(0.2, 1),
        preprocessing.EuclideanAlignment(),
        preprocessing.UnifyMontage(ch_names=TRIALS.ch_names),
    ):
        for interface in INTERFACES:
            bare = TRIALS.with_subjects(None).with_layout(dataset=None)
            each = through(interface, step).fit(
                bare if interface in ("array", "Epochs") else TRIALS
            )
            name = type(step).__name__
            yield row(name, "transform", interface, lambda X, y, each=each: each.transform(X))


def attributions():
    for interface in INTERFACES:
        model = through(interface, base()).fit(TRIALS, y)
        for explain in (inspection.saliency, inspection.integrated_gradients):
            job = partial(explain, model)
            yield row(explain.__name__, "call", interface, lambda X, y, job=job: job(X))


def commands():
    with tempfile.TemporaryDirectory() as folder:
        for n in SIZES[1:]:
            raw = mne.io.RawArray(np.hstack(given_as("array", n)) * 1e-6, INFO)
            raw.set_annotations(mne.Annotations(np.arange(n) * 1.5, 1, y[:n]))
            for subject in (1, 2):
                part = raw.copy().crop(0.75 * n * (subject - 1), 0.75 * n * subject - 1 / 222)
                part.save(Path(folder) / f"n{n}_sub-0{subject}_raw.fif")
        classes = [f"--class={label}=Moving the {label}." for label in FREQS]
        shared = [*classes, "--tmax", "1.4", "--text-encoder", "random", "--epochs", "1"]
        for call, options in {
            "evaluate": [*shared, "--output", "report"],
            "fit": [*shared, "--output", "model.safetensors"],
            "predict": ["--output", "predictions.csv"],
        }.items():

            def run(X, y, call=call, options=options):
                files = sorted(Path(folder).glob(f"n{len(y)}_*.fif"))
                model = ["model.safetensors"] * (call == "predict")
                command = [sys.executable, "-m", "sklas", call, *model, *files, *options]
                subprocess.run(command, cwd=folder, check=True, capture_output=True)

            yield row("sklas", call, "command line", run, SIZES[1:])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    mne.set_log_level("error")
    parts = {
        f.__name__: f for f in (estimators, encoders, heads, transformers, attributions, commands)
    }
    for name in sys.argv[1:] or parts:
        report("timing_table", [{"part": name} | each for each in parts[name]()], key="part")
