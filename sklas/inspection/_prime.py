"""Displays of what PRIME's queries attend to, and of what the conditioning does to them."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score
from sklearn.preprocessing import normalize

from sklas._data.channels import electrode
from sklas._data.trials import Trials
from sklas.inspection._display import Display, label_axes
from sklas.inspection._embedding import prototypes_of
from sklas.inspection._fitted import columns_of, decoder_with
from sklas.preprocessing import BandPass

_TOKEN_SECONDS = 0.5
_MODULATIONS = ("none", "beta", "gamma", "both")


class AttentionDisplay(Display):
    """PRIME's attention against event-related desynchronisation (ERD), in three panels.

    They show ERD over attention, attention with the modulation minus without, and their scatter.

    Parameters
    ----------
    tokens : DataFrame
        For each token of 0.5 s: its middle ``time``, its ``attention``, the same ``unmodulated``,
        and its ``erd``, the relative change in power.

    Attributes
    ----------
    pearson, spearman : float
        Correlations of attention with −ERD over the tokens, which are few.
    """

    _n_panels, _size = 3, (10.0, 3.1)

    def __init__(self, tokens: pd.DataFrame) -> None:
        self.tokens = tokens
        self.pearson = tokens["attention"].corr(-tokens["erd"])
        self.spearman = tokens["attention"].corr(-tokens["erd"], method="spearman")

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        channels: Sequence[str] = ("C3", "C4"),
        band: tuple[float, float] = (8.0, 30.0),
        layer: int = -1,
        ax: Any = None,
    ) -> Self:
        """Average one layer's cross-attention over trials, heads and queries.

        Parameters
        ----------
        estimator : fitted PrimeDecoder, or a pipeline that ends in one
        X : Trials or mne.Epochs
            Of one length. The power before the cue is the reference, or else the first token's.
        channels : sequence of str, default=("C3", "C4")
            Where power is measured.
        band : (float, float), default=(8.0, 30.0)
            Its band in Hz.
        layer : int, default=-1
        ax : three matplotlib Axes, optional
        """
        decoder, X = decoder_with("attention", estimator, X)
        unmodulated = copy.copy(decoder).set_params(modulation="none")
        tokens = _desynchronisation(decoder.check_input(X), channels, band)
        for column, model in (("attention", decoder), ("unmodulated", unmodulated)):
            tokens[column] = pd.Series(model.attention(X)[:, layer].mean((0, 1, 2)))
        return cls(tokens.dropna()).plot(ax)

    def _draw(self, left: Any, middle: Any, right: Any) -> None:
        tokens = self.tokens
        bars = (
            (left, tokens["attention"], "Attention"),
            (middle, tokens["attention"] - tokens["unmodulated"], "Modulated − unmodulated"),
        )
        for ax, heights, name in bars:
            ax.bar(tokens["time"], heights, 0.95 * _TOKEN_SECONDS, color="C1", alpha=0.5)
            label_axes(ax, "Time (s)", f"{name} (bars)")
            line = ax.twinx()
            line.plot(tokens["time"], 100 * tokens["erd"], marker="o")
            line.set_ylabel("ERD, % (line)")
            line.spines["top"].set_visible(False)
        right.scatter(stats.zscore(-tokens["erd"]), stats.zscore(tokens["attention"]))
        right.set_title(f"Pearson {self.pearson:.2f}\nSpearman {self.spearman:.2f}", size="medium")
        label_axes(right, "−ERD (z)", "Attention (z)")


class ModulationDisplay(Display):
    """The geometry of PRIME's embeddings with no modulation, β, γ or both, in five panels.

    One fitted model is switched; none is retrained.

    Parameters
    ----------
    geometry : DataFrame
        By modulation: the mean cosine of a trial to its class's centroid (``within``) and between
        centroids (``between``), the best prototype's lead over the second (``margin``),
        ``balanced_accuracy`` and ``kappa``.
    layers : DataFrame
        By layer and modulation, the mean cosine between the queries and the unmodulated ones.
    """

    _n_panels, _size = 5, (12.0, 2.8)

    def __init__(self, geometry: pd.DataFrame, layers: pd.DataFrame) -> None:
        self.geometry, self.layers = geometry, layers

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, y: ArrayLike, *, ax: Any = None) -> Self:
        """Measure a fitted PrimeDecoder on one dataset's trials `X` and labels `y` (n_trials,)."""
        decoder, X = decoder_with("queries", estimator, X)
        models = {name: copy.copy(decoder).set_params(modulation=name) for name in _MODULATIONS}
        queries = {name: model.queries(X) for name, model in models.items()}
        units = {name: q / np.linalg.norm(q, axis=-1, keepdims=True) for name, q in queries.items()}
        layers = pd.DataFrame(
            {name: (units[name] * units["none"]).sum(-1).mean((0, 2)) for name in _MODULATIONS[1:]}
        )
        columns = columns_of(decoder, y, len(queries["none"]))
        geometry = {name: _geometry(model, X, columns) for name, model in models.items()}
        return cls(pd.DataFrame(geometry).T, layers.set_axis(layers.index + 1)).plot(ax)

    def _draw(self, *axes: Any) -> None:
        titles = {
            "within": "Cosine to own centroid",
            "between": "Cosine between centroids",
            "margin": "Lead of the best prototype",
            "balanced_accuracy": "Balanced accuracy",
        }
        colours = dict(zip(_MODULATIONS, ("0.6", "C0", "C1", "C2"), strict=True))
        for ax, (column, title) in zip(axes, titles.items(), strict=False):
            ax.bar(["none", "β", "γ", "both"], self.geometry[column], color=list(colours.values()))
            label_axes(ax, "Modulation", title)
        for name, values in self.layers.items():
            axes[-1].plot(values, marker="o", color=colours[name])
        axes[-1].set_xticks(self.layers.index)
        label_axes(axes[-1], "Layer", "Cosine to unmodulated")


def _desynchronisation(
    trials: Trials, channels: Sequence[str], band: tuple[float, float]
) -> pd.DataFrame:
    layout = trials.layout
    wanted = set(map(electrode, channels))
    names = [name for name in layout.ch_names or () if electrode(name) in wanted]
    if len(names) < len(wanted):
        raise ValueError(f"channels must be among {layout.ch_names}, got {list(channels)}.")
    power = np.square(np.asarray(BandPass(*band).transform(trials[:, names]), float)).mean((0, 1))
    length = layout.samples(_TOKEN_SECONDS, "A token")
    n_tokens, n_before = len(power) // length, round(-layout.tmin * layout.rate("ERD"))
    reference = power[: n_before if n_before > 0 else length].mean()
    erd = power[: n_tokens * length].reshape(n_tokens, length).mean(1) / reference - 1
    times = layout.tmin + _TOKEN_SECONDS * (np.arange(n_tokens) + 0.5)
    return pd.DataFrame({"time": times, "erd": erd})


def _geometry(decoder: Any, X: Any, columns: NDArray[np.intp]) -> dict[str, float]:
    embeddings = normalize(decoder.transform(X))
    present, own = np.unique(columns, return_inverse=True)
    centroids = normalize([embeddings[columns == column].mean(0) for column in present])
    prototypes = np.array(list(prototypes_of(decoder).values()))[present]
    cosines = embeddings @ prototypes.T
    second, best = np.sort(cosines)[:, -2:].T
    return {
        "within": (embeddings * centroids[own]).sum(1).mean(),
        "between": (centroids @ centroids.T)[np.triu_indices(len(present), 1)].mean(),
        "margin": (best - second).mean(),
        "balanced_accuracy": balanced_accuracy_score(own, cosines.argmax(1)),
        "kappa": cohen_kappa_score(own, cosines.argmax(1)),
    }
