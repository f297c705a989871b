"""The ablations of EEG-PRIME, in the direct regime: one model, nearest prototype, new subjects."""

from functools import cache

import numpy as np
import recordings
from sklearn.model_selection import StratifiedGroupKFold
from studies_tasks import Task, predicting_with, summary

from sklas import PrimeDecoder, Trials
from sklas.datasets import load_moabb
from sklas.preprocessing import BandPass

_INSTRUCTIONS = {
    "physionet_mi": "Decode motor imagery",
    "eegmat": "Classify the mental workload",
    "adhd": "Detect attention deficit hyperactivity disorder",
}
# The paper's motor-imagery datasets that MOABB has, with the classes that it uses.
_HANDS = ["left_hand", "right_hand"]
_MOABB = {
    "BNCI2014_001": [*_HANDS, "feet", "tongue"],
    "Cho2017": _HANDS,
    "Lee2019_MI": _HANDS,
    "PhysionetMI": _HANDS,
    "Schirrmeister2017": [*_HANDS, "feet"],
    "Shin2017A": _HANDS,
}


def prime(full):
    """Switch parts of one fitted model off; then retrain without a loss, or with other text."""
    task = pool(full)
    model = decoder(task)
    switches = {
        "default instruction": {"use_instruction": False},
        "no dataset vector": {"use_dataset_vector": False},
        "gamma only": {"modulation": "gamma"},
        "beta only": {"modulation": "beta"},
        "no modulation": {"modulation": "none"},
    }
    retrained = {
        "no adversary": {"adversary_weight": 0.0},
        "no diversity": {"diversity_weight": 0.0},
        "BERT": {"text_encoder": "google-bert/bert-base-uncased"},
        "random vectors": {"text_encoder": "random"},
    }
    accuracies = {"full model": task.accuracy(model)}
    accuracies |= {k: task.accuracy(model, predicting_with(**v)) for k, v in switches.items()}
    accuracies |= {k: task.accuracy(decoder(task, **v)) for k, v in retrained.items()}
    yield from summary("all", accuracies)
    for name in dict.fromkeys(task.X.datasets):
        yield from summary(name, {k: v.filter(like=f"{name}/") for k, v in accuracies.items()})


def decoder(task, **changes):
    return PrimeDecoder(prompts=task.words, **task.shared | changes)


@cache
def pool(full):
    """Return several datasets, with a third of each one's subjects held out."""
    if full:
        options = {"fmin": 0.3, "fmax": 40, "resample": 200}
        parts = [load_moabb(name, events=events, **options)[:2] for name, events in _MOABB.items()]
        settings = {"instructions": "Decode motor imagery", "size": "paper"}
    else:
        parts = [recordings.load(name)[:2] for name in _INSTRUCTIONS]
        parts = [(BandPass(0.3, 40).transform(X[::2]), y[::2]) for X, y in parts]
        settings = {"instructions": _INSTRUCTIONS, "size": "small", "max_epochs": 10}
    X, y = Trials.concat(X for X, _ in parts), np.concatenate([y for _, y in parts])
    words = {label: label.replace("_", " ") for label in np.unique(y).tolist()}
    strata = np.char.add(X.datasets.astype(str), y)
    fold = next(StratifiedGroupKFold(3).split(y, strata, X.groups))
    return Task("PRIME", X, y, words, (), (), settings, [fold])
