"""Displays of accuracy against decision time and calibration, and of the training loss."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from sklas._data.checks import as_trials
from sklas._data.targets import encode_labels
from sklas._data.trials import Trials
from sklas.inspection._display import Display, label_axes, literal
from sklas.inspection._fitted import columns_of, decoder_with
from sklas.metrics import information_transfer_rate
from sklas.online._chain import Chain
from sklas.preprocessing import Crop


class DecisionTimeDisplay(Display):
    """Accuracy and information transfer rate against the time taken, in two panels.

    Parameters
    ----------
    scores : DataFrame
        ``decision_time`` in seconds, ``accuracy`` and ``itr`` in bits per minute, with a row for
        each subject and time. The band is one standard error over subjects.
    name : str, optional
        For the legend, when several share their axes.
    """

    _n_panels, _size = 2, (8.0, 3.2)

    def __init__(self, scores: pd.DataFrame, *, name: str | None = None) -> None:
        self.scores, self.name = scores, name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        times: Sequence[float],
        *,
        gaze_shift: float = 0.5,
        name: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Score a fitted decoder at each of `times`, without refitting or changing it.

        Trials are cut before any step of a pipeline sees them, so no filter reads ahead.

        Parameters
        ----------
        estimator : fitted decoder, or a pipeline or search that ends in one
        X, y
            Held-out trials, and their labels of shape (n_trials,).
        times : sequence of float
            Decision times in seconds, from the model's shortest window to the length of a trial.
        gaze_shift : float, default=0.5
            Seconds between trials.
        name : str, optional
        ax : two matplotlib Axes, optional
        """
        decoder, _ = decoder_with("decision_time", estimator)
        chain = Chain.of(estimator)
        trials, tables = as_trials(X, like=chain.input_layout()), []
        truth = columns_of(decoder, y, len(trials))
        if not len(times):
            raise ValueError("times must list one or more decision times in seconds.")
        for time in times:
            hits = pd.Series(_probabilities_at(time, chain, trials).argmax(1) == truth)
            accuracy = hits.groupby(trials.groups).mean().rename_axis("subject")
            n_classes = len(decoder.classes_)
            itr = information_transfer_rate(accuracy, n_classes, time, gaze_shift=gaze_shift)
            tables.append(accuracy.reset_index(name="accuracy").assign(decision_time=time, itr=itr))
        return cls(pd.concat(tables, ignore_index=True), name=name).plot(ax)

    def _draw(self, left: Any, right: Any) -> None:
        _draw_mean(left, self.scores, "decision_time", "accuracy", self.name)
        _draw_mean(right, self.scores, "decision_time", "itr", None)
        label_axes(left, "Decision time (s)", "Accuracy")
        label_axes(right, "Decision time (s)", "ITR (bits/min)")


class AdaptationCurveDisplay(Display):
    """Accuracy against K, the number of calibration trials of each class.

    Parameters
    ----------
    scores : DataFrame
        ``k`` and ``accuracy``, with a row for each subject and K. The band is one standard error.
    name : str, optional
        For the legend, when several share an axis.
    """

    _size = (4.8, 3.4)

    def __init__(self, scores: pd.DataFrame, *, name: str | None = None) -> None:
        self.scores, self.name = scores, name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        sizes: Sequence[int],
        *,
        unadapted: Any = None,
        name: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Fit on each subject's first K trials of each class; test on those after the largest K.

        Parameters
        ----------
        estimator : classifier
            Such as ``SubjectAdapter(model)`` or ``TRCA()``. It is cloned for each subject and K.
        X, y
            New subjects' trials in the order of time, and their labels of shape (n_trials,).
        sizes : sequence of int
            The values of K.
        unadapted : fitted classifier, optional
            Scored as it is, for K = 0.
        name : str, optional
        ax : matplotlib Axes, optional
        """
        trials = as_trials(X)
        labels = np.take(*encode_labels(y, len(trials)))
        cells = pd.Series(labels).groupby([trials.groups, labels])
        rank = cells.cumcount().to_numpy()
        if not len(sizes) or min(sizes) < 1 or max(sizes) >= cells.size().min():
            raise ValueError(
                f"sizes must lie from 1 to {cells.size().min() - 1}, so that every subject keeps a "
                f"test trial of each class, got {list(sizes)}."
            )
        rows = []
        for subject in np.unique(trials.groups):
            own = trials.groups == subject
            models = {} if unadapted is None else {0: unadapted}
            for k in sizes:
                train = own & (rank < k)
                models[k] = clone(estimator).fit(trials[train], labels[train])
            test = own & (rank >= max(sizes))
            rows += [(subject, k, m.score(trials[test], labels[test])) for k, m in models.items()]
        return cls(pd.DataFrame(rows, columns=["subject", "k", "accuracy"]), name=name).plot(ax)

    def _draw(self, ax: Any) -> None:
        _draw_mean(ax, self.scores, "k", "accuracy", self.name)
        ax.locator_params(axis="x", integer=True)
        label_axes(ax, "Calibration trials of each class, K", "Accuracy")


class LossDisplay(Display):
    """The training loss against its lower bound, which repeated classes keep above zero.

    Parameters
    ----------
    history : DataFrame
        ``epoch``, ``train_loss``, and if known ``train_bound`` and ``valid_loss``.
    """

    _size = (4.8, 3.4)

    def __init__(self, history: pd.DataFrame) -> None:
        self.history = history

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the ``history_`` of a fitted network estimator, on `ax` if it is given."""
        return cls(pd.DataFrame(decoder_with("history_", estimator)[0].history_)).plot(ax)

    def _draw(self, ax: Any) -> None:
        lines = {
            "train_loss": {"label": "Training loss"},
            "train_bound": {"label": "Its lower bound", "color": "0.4", "linestyle": "--"},
            "valid_loss": {"label": "Held-out cross-entropy"},
        }
        for column in filter(self.history.__contains__, lines):
            ax.plot(self.history["epoch"], self.history[column], **lines[column])
        ax.locator_params(axis="x", integer=True)
        ax.legend(frameon=False)
        label_axes(ax, "Epoch", "Loss")


def _probabilities_at(time: float, chain: Chain, trials: Trials) -> NDArray[np.float64]:
    """Decide from `time` seconds of each trial, counted from where any crop starts."""
    starts = [s.tmin for s in chain.steps if isinstance(s, Crop) and s.tmin is not None]

    def cut(part: Trials) -> Trials:
        layout = part.layout
        skipped = round((max(starts, default=layout.tmin) - layout.tmin) * layout.rate("A time"))
        if (stop := skipped + layout.samples(time, "times")) > layout.n_times:
            raise ValueError(
                f"times must be in seconds, within trials of "
                f"{layout.duration(layout.n_times - skipped)}, got {time!r}."
            )
        return part[..., :stop]

    steps = [copy.copy(s).set_params(tmax=None) if isinstance(s, Crop) else s for s in chain.steps]
    decoder = copy.copy(chain.decoder).set_params(decision_time=time)
    return Chain(tuple(steps), decoder).predict_proba(trials.map(cut))


def _draw_mean(ax: Any, scores: pd.DataFrame, x: str, y: str, name: str | None) -> None:
    mean, error = scores.groupby(x)[y].mean(), scores.groupby(x)[y].sem()
    (line,) = ax.plot(mean.index, mean, marker="o", label=name and literal(name))
    ax.fill_between(mean.index, mean - error, mean + error, color=line.get_color(), alpha=0.2, lw=0)
    if name:
        ax.legend(frameon=False)
