"""The studies of Language as Supervision. Each yields the rows of its table."""

import numpy as np
import pandas as pd
import recordings
from studies_tasks import TASKS, load, predicting_with, summary

from sklas import FBCCA
from sklas.model_selection import (
    EyeBaseline,
    LeaveClassesOut,
    chance_threshold,
    compare,
    with_random_prototypes,
)
from sklas.nn.losses import CONTRASTIVE_LOSSES
from sklas.prompts import fill, shuffled

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def supervision(full):
    """LaS against CLS, with the two controls that separate the words from the readout."""
    for task in (load(name, full) for name in TASKS):
        variants = {
            "CLS": task.cls(),
            "LaS": task.las(),
            "CLS on the LaS readout": task.cls(readout="language"),
            "LaS with random vectors": with_random_prototypes(task.las()),
        }
        yield from _summary(task, variants)


def losses(full):
    """Every loss, and so each direction of InfoNCE, at the default batch size."""
    for task in (load(name, full) for name in ("simulated speech", "hands 8-30 Hz", "SSVEP")):
        names = (*CONTRASTIVE_LOSSES, "cross_entropy")
        yield from _summary(task, {name: task.las(loss=name) for name in names})


def batch_size(full):
    """Accuracy, the lowest training loss and its bound, at equal epochs."""
    task = load("SSVEP", full)
    for size in (32, 64, 256):
        names = ("infonce", "siglip", "class_siglip")
        variants = {name: task.las(loss=name, batch_size=size) for name in names}
        for row in _summary(task, variants, batch_size=size):
            models = task.run(variants[row["variant"]]).models["model"]
            best = [min(model.history_, key=lambda epoch: epoch["train_loss"]) for model in models]
            yield row | pd.DataFrame(best)[["train_loss", "train_bound"]].mean().to_dict()


def eyes(full):
    """What slow signals near the eyes give alone, in a wide band and in the motor band."""
    for band in (0.3, 40), (8, 30):
        X, y, _ = recordings.motor_imagery(band)
        accuracy = compare({"eyes": EyeBaseline()}, X, y)["accuracy"].mean()
        yield {
            "band": "{}-{} Hz".format(*band),
            "accuracy": accuracy,
            "threshold": chance_threshold(y),
        }


def reuse(full):
    """Subsets of the classes, without retraining."""
    task = load("SSVEP", full)
    labels = sorted(task.words, key=lambda label: (len(label), label))
    subsets = [labels[0], labels[-1]], labels[1:3], labels[:3]
    for among in subsets:
        variants = {"CLS": task.cls(), "LaS": task.las()}
        accuracies = {name: task.accuracy(each, among=among) for name, each in variants.items()}
        yield from summary(task.name, accuracies, candidates=" / ".join(among))


def prompts(full):
    """Train on one template, five or the bare label; test on wording that training never saw."""
    task = load("SSVEP", full)
    variants = {
        "one template": task.las(),
        "five templates": task.las(prompts=fill(task.words, task.templates)),
        "bare label": task.las(prompts=dict(task.words)),
    }
    yield from _summary(task, variants, tested_on="training wording")
    wordings = {f"S{i}": text for i, text in enumerate(task.held_out_templates)}
    for name, templates in (wordings | {"S0-S4": task.held_out_templates}).items():
        predict = predicting_with(prompts=fill(task.words, templates))
        accuracies = {key: task.accuracy(each, predict) for key, each in variants.items()}
        yield from summary(task.name, accuracies, tested_on=name)


def text_encoders(full):
    """Frequencies that training never saw, where the text encoder is all that there is to go on."""
    task = load("SSVEP", full)
    sentences = task.las().prompts
    frequencies = {label: float(word) for label, word in task.words.items()}
    variants = {
        "MPNet": lambda seen: task.las(),
        "MiniLM": lambda seen: task.las(text_encoder=MINILM),
        "BERT": lambda seen: task.las(text_encoder="google-bert/bert-base-uncased"),
        "RoBERTa": lambda seen: task.las(text_encoder="FacebookAI/roberta-base"),
        "MiniLM with LoRA": lambda seen: task.las(text_encoder=MINILM, lora=True),
        "random vectors": lambda seen: with_random_prototypes(task.las()),
        "MPNet, shuffled": lambda seen: task.las(prompts=shuffled(sentences, seen, 0)),
        "FBCCA": lambda seen: FBCCA(frequencies, bands=3, n_harmonics=3, decision_time=1.0),
    }
    splits, accuracies = list(LeaveClassesOut(8 if full else 3).split(task.X, task.y)), {}
    for name, make in variants.items():
        hits = []
        for train, test in splits if full else splits[1:2]:
            model = make(np.unique(task.y[train]).tolist())
            if getattr(model, "max_epochs", None):
                model.set_params(max_epochs=model.max_epochs // 3)
            model.fit(task.X[train], task.y[train])
            predicted = model.with_candidates(np.unique(task.y[test])).predict(task.X[test])
            hits.append(pd.Series(predicted == task.y[test], task.X.groups[test]))
        accuracies[name] = pd.concat(hits).groupby(level=0).mean()
    yield from summary("SSVEP, unseen frequencies", accuracies)


def recombination(full):
    """Recombined first windows for each subject and class, at equal optimiser steps."""
    task = load("SSVEP", full)
    real = len(task.y) / len(np.unique(task.X.groups)) / len(task.words)
    epochs = task.las().max_epochs or 100
    variants = {
        str(added): task.las(
            window_mode="initial",
            recombination=added,
            max_epochs=round(epochs * real / (real + added)),
        )
        for added in (0, 5, 20, 75)
    }
    yield from _summary(task, variants)


def mask_ratio(full):
    """The share of each training window that is set to zero."""
    task = load("SSVEP", full)
    yield from _summary(task, {str(r): task.las(mask_ratio=r) for r in (0.0, 0.3, 0.5)})


def window_offset(full):
    """Train on first or on random windows; test on a window that starts later and later."""
    task = load("SSVEP", full)
    variants = {f"{mode} windows": task.las(window_mode=mode) for mode in ("random", "initial")}
    for offset in (0.0, 0.25, 0.5, 1.0, 1.5, 2.0):
        start = round(offset * task.X.sfreq)

        def predict(model, X, start=start):
            return model.predict(X[..., start:])

        accuracies = {name: task.accuracy(each, predict) for name, each in variants.items()}
        yield from summary(task.name, accuracies, offset=offset)


def _summary(task, variants, **columns):
    return summary(task.name, {k: task.accuracy(each) for k, each in variants.items()}, **columns)


STUDIES = (
    losses,
    supervision,
    eyes,
    reuse,
    prompts,
    recombination,
    mask_ratio,
    window_offset,
    batch_size,
    text_encoders,
)
