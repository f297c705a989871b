"""The display of the space that trials share with descriptions."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from sklas.inspection._display import Display, literal
from sklas.inspection._fitted import columns_of, decoder_with
from sklas.nn.readouts import CosineReadout

Points = dict[Any, NDArray[Any]]


class EmbeddingDisplay(Display):
    """Trials as dots, prototypes as stars and PRIME's dataset vectors as rings, in one plane.

    Parameters
    ----------
    trials : ndarray of shape (n_trials, 2)
    labels : ndarray of shape (n_trials,)
    prototypes, datasets : dict
        From labels, and from names of datasets, to points of shape (2,). They may be empty.
    """

    _size = (5.6, 4.0)

    def __init__(
        self, trials: NDArray[Any], labels: NDArray[Any], prototypes: Points, datasets: Points
    ) -> None:
        self.trials, self.labels = trials, labels
        self.prototypes, self.datasets = prototypes, datasets

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        method: str = "tsne",
        random_state: int = 0,
        ax: Any = None,
    ) -> Self:
        """Embed trials and project them, together with the prototypes if the model has any.

        Contrastive training leaves an offset between all trials and all prototypes, which would
        hide the classes, so each of the two sets is centred first.

        Parameters
        ----------
        estimator : fitted decoder, or a pipeline or search that ends in one
        X, y
            Trials, and their labels of shape (n_trials,).
        method : {"tsne", "pca"}, default="tsne"
            Both read unit vectors. t-SNE keeps neighbours, but not distances between clusters.
        random_state : int, default=0
        ax : matplotlib Axes, optional
        """
        if method not in ("tsne", "pca"):
            raise ValueError(f'method must be "tsne" or "pca", got {method!r}.')
        decoder, X = decoder_with("transform", estimator, X)
        trials, prototypes = decoder.transform(X), prototypes_of(decoder)
        labels = decoder.classes_[columns_of(decoder, y, len(trials))]
        datasets = dict(getattr(decoder, "dataset_vectors_", {}))
        kinds = [normalize(trials)] + [np.array(list(prototypes.values()))] * bool(prototypes)
        vectors = normalize(
            np.vstack([*(each - each.mean(0) for each in kinds), *datasets.values()])
        )
        perplexity = min(30, (len(vectors) - 1) / 3)
        reducer = TSNE(perplexity=perplexity) if method == "tsne" else PCA(2)
        points = reducer.set_params(random_state=random_state).fit_transform(vectors)
        dots, stars, rings = np.split(points, np.cumsum([len(trials), len(prototypes)]))
        prototypes = dict(zip(prototypes, stars, strict=True))
        return cls(dots, labels, prototypes, dict(zip(datasets, rings, strict=True))).plot(ax)

    def _draw(self, ax: Any) -> None:
        from matplotlib import colormaps

        labels = list(self.prototypes) or np.unique(self.labels).tolist()
        palette = colormaps["tab10" if len(labels) <= 10 else "tab20"]
        handles = []
        for number, label in enumerate(labels):
            colour = palette(number % palette.N)
            dots = self.trials[self.labels == label]
            handles.append(ax.scatter(*dots.T, 12, color=colour, alpha=0.7, lw=0))
            if label in self.prototypes:
                ax.scatter(*self.prototypes[label], 220, color=colour, marker="*", ec="k", zorder=3)
        for name, point in self.datasets.items():
            ax.scatter(*point, 90, fc="none", ec="k", zorder=4)
            ax.annotate(literal(name), point, (7, 5), textcoords="offset points", size="small")
        if len(labels) <= palette.N:
            style = {"frameon": False, "fontsize": "small", "markerscale": 2, "loc": "center left"}
            ax.legend(handles, map(literal, labels), bbox_to_anchor=(1, 0.5), **style)
        ax.set(xticks=[], yticks=[])


@torch.no_grad()
def prototypes_of(decoder: Any) -> Points:
    """Return each candidate's unit vector, or nothing if the score is not a cosine."""
    module = getattr(decoder, "module_", None)
    if not isinstance(getattr(module, "readout", None), CosineReadout):
        return {}
    vectors = decoder.module_.encode_candidates(decoder.network_candidates()).cpu().numpy()
    return dict(zip(decoder.classes_.tolist(), vectors, strict=True))
