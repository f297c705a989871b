"""The tasks on which the studies run, and the table that each study writes."""

import copy
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
import recordings
from sklearn.model_selection import StratifiedKFold

from sklas import CLSClassifier, LaSClassifier, Trials, prompts
from sklas.datasets import load_moabb, simulate_speech
from sklas.model_selection import paired_tests, predict_held_out
from sklas.preprocessing import BandPass, Crop, EuclideanAlignment, Resample

_BENCHMARK_CHANNELS = ["Pz", "PO5", "PO3", "POz", "PO4", "PO6", "O1", "Oz", "O2"]


@dataclass(eq=False)
class Task:
    name: str
    X: Trials
    y: np.ndarray
    words: dict
    """From each label to what stands for it in a template."""
    templates: tuple
    held_out_templates: tuple
    settings: dict
    cv: object = 2
    _runs: dict = field(default_factory=dict)

    def las(self, **changes):
        settings = {
            "prompts": prompts.fill(self.words, self.templates[0]),
            "loss": "infonce",
            "batch_size": 64,
        }
        return LaSClassifier(**settings | self.shared | changes)

    def cls(self, **changes):
        return CLSClassifier(batch_size=64, **self.shared | changes)

    def run(self, estimator):
        """Cross-validate. Studies share their runs of the same estimator."""
        key = repr([type(estimator), estimator.get_params()])
        if key not in self._runs:
            named = {"model": estimator}
            self._runs[key] = predict_held_out(named, self.X, self.y, cv=self.cv, keep=named)
        return self._runs[key]

    def accuracy(self, estimator, predict=None, among=None):
        """Return each subject's accuracy, with `predict(model, X)` on the classes `among`."""
        run, hits = self.run(estimator), []
        for model, (_, test) in zip(run.models["model"], run.folds, strict=True):
            test = test if among is None else test[np.isin(self.y[test], among)]
            model = model if among is None else model.with_candidates(among)
            predicted = (predict or type(model).predict)(model, self.X[test])
            hits.append(pd.Series(predicted == self.y[test], self.X.groups[test]))
        return pd.concat(hits).groupby(level=0).mean()

    @property
    def shared(self):
        # Every variant gets the same number of epochs, and nothing is chosen on held-out trials.
        return {"validation_fraction": 0, "random_state": 0, "verbose": False} | self.settings


def predicting_with(**changes):
    """Return a `predict` for ``Task.accuracy`` that sets parameters of the fitted model first."""
    return lambda model, X: copy.copy(model).set_params(**changes).predict(X)


def summary(task, accuracies, **columns):
    """Return a row for each variant, tested against the first. `accuracies` are by subject."""
    scores = pd.concat(accuracies, names=["estimator", "subject"]).rename("accuracy").reset_index()
    means = scores.groupby("estimator", sort=False)["accuracy"].agg(accuracy="mean", sd="std")
    tests = paired_tests(scores, next(iter(accuracies))).set_index("estimator")
    table = means.join(tests[["difference", "low", "high", "p_holm"]]).rename_axis("variant")
    return [{"task": task} | columns | row for row in table.reset_index().to_dict("records")]


@cache
def load(name, full):
    """Return a task. With `full`, it has the paper's folds and the estimators' own epochs."""
    X, y, kind, settings = TASKS[name](full)
    labels = np.unique(y).tolist()
    words = {label: label.removesuffix(" Hz").replace("_", " ") for label in labels}
    templates = getattr(prompts, kind), getattr(prompts, f"{kind}_HELD_OUT")
    cv = (7 if kind == "SSVEP" else 5) if full else 2
    if kind == "SPEECH":  # Each subject has a front end of their own, so trials are split.
        cv = list(StratifiedKFold(5).split(y, np.char.add(X.groups, y)))[: 5 if full else 1]
    settings |= {"max_epochs": None} if full else {}
    return Task(name, X, y, words, *templates, settings, cv)


def _hands(band, full):
    if full:
        X, y, _ = load_moabb("PhysionetMI", events=list(recordings.HANDS), fmin=0.1, fmax=79)
        return BandPass(*band).transform(X), y
    X, y, _ = recordings.motor_imagery(band)
    return Resample(80).transform(X), y


def _mi_wide(full):
    return *_hands((0.3, 40), full), "MOTOR_IMAGERY", {"max_epochs": 12}


def _mi_motor(full):
    X, y = _hands((8, 30), full)
    central = [name for name in X.ch_names if name.upper().startswith(("FC", "C"))]
    X = EuclideanAlignment().fit_transform(X[:, central])
    return X, y, "MOTOR_IMAGERY", {"encoder": "tangent", "max_epochs": 12}


def _ssvep(full):
    if full:
        X, y, _ = load_moabb("Wang2016", fmin=6, fmax=70)
        X = X[:, [n for n in X.ch_names if n.upper() in map(str.upper, _BENCHMARK_CHANNELS)]]
        X, y = Crop(X.tmin + 0.14).transform(X), prompts.from_frequencies(y.astype(float))[0]
    else:
        X, y, _ = recordings.ssvep()
        X = Resample(128).transform(X)
    return X, y, "SSVEP", {"window": 1.0, "decision_time": 1.0, "max_epochs": 30}


def _simulated_speech(full):
    X, y, _ = simulate_speech(n_channels=(10, 8, 12, 10), n_repeats=5, sfreq=320, random_state=0)
    return Resample(80).transform(X), y, "SPEECH", {"max_epochs": 30}


TASKS = {
    "hands 0.3-40 Hz": _mi_wide,
    "hands 8-30 Hz": _mi_motor,
    "SSVEP": _ssvep,
    "simulated speech": _simulated_speech,
}
