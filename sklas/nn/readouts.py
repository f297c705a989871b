"""Readouts: how features and candidates meet in a score."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

START_SCALE = 1 / 0.07
_MOST_DIRECTIONS = 64


class Descriptions(NamedTuple):
    """Candidates in words. A candidate may have several sentences.

    Attributes
    ----------
    texts : list of str
        All sentences, candidate by candidate.
    vectors : Tensor of shape (n_texts, text_width)
        Their embeddings.
    owner : Tensor of shape (n_texts,)
        The candidate that each sentence describes. On the CPU, it is read without waiting.
    n_candidates : int
        How many candidates there are.
    """

    texts: list[str]
    vectors: Tensor
    owner: Tensor
    n_candidates: int

    def by_candidate(self) -> list[tuple[str, ...]]:
        """Return each candidate's sentences."""
        sentences: list[tuple[str, ...]] = [()] * self.n_candidates
        for text, owner in zip(self.texts, self.owner.tolist(), strict=True):
            sentences[owner] += (text,)
        return sentences

    def separately(self) -> Descriptions:
        """Make each sentence a candidate of its own."""
        return self._replace(owner=torch.arange(len(self.texts)), n_candidates=len(self.texts))

    def pooled(self, rows: Tensor) -> Tensor:
        """Average unit `rows` (n_texts, width) by candidate, and return them at unit length."""
        rows = F.normalize(rows)
        if self.n_candidates == len(self.texts):
            return rows
        total = rows.new_zeros(self.n_candidates, rows.shape[1])
        return F.normalize(total.index_add(0, self.owner.to(rows.device, non_blocking=True), rows))


class Readout(nn.Module):
    """The half of a :class:`Network` that follows the encoder."""

    def prepare(self, candidates: Any) -> None:
        """See the training classes once, before training."""

    def encode_features(self, features: Any) -> Any:
        """Turn the encoder's output into what :meth:`score` takes."""
        raise NotImplementedError

    def encode_candidates(self, candidates: Any) -> Any:
        """Turn candidates into what :meth:`score` takes."""
        raise NotImplementedError

    def score(self, trials: Any, candidates: Any) -> Tensor:
        """Return logits of shape (n_trials, n_candidates)."""
        raise NotImplementedError

    def embed(self, trials: Any) -> Tensor:
        """Return encoded trials as vectors, of shape (n_trials, width)."""
        return trials


class CosineReadout(Readout):
    """Language as Supervision: ``s · unit(W_n h) · unit(W_t (e - mean e))``.

    Sentences for sibling classes are nearly collinear, so their mean over the training classes is
    removed first, and their weaker differences can be stretched. Neither paper does that.

    Parameters
    ----------
    pool : nn.Module
        Maps the encoder's output to the features h, of shape (batch, n_features).
    n_features, text_width : int
        Widths of h and of the sentence embeddings e.
    width : int or None
        Width of the shared space. With None it is the text space itself, and there is no W_t.
    center : bool, default=True
        Whether to remove the mean embedding.
    whiten : bool, default=False
        Whether to whiten centred embeddings within the span of the training sentences. Without it,
        W_t learns to separate many similar sentences only slowly.
    scale : float or None, default=None
        A fixed s. By default s is learned from 1 / 0.07 and capped at 100.
    """

    text_mean: Tensor
    text_stretch: Tensor | None

    def __init__(
        self,
        pool: nn.Module,
        n_features: int,
        text_width: int,
        width: int | None,
        *,
        center: bool = True,
        whiten: bool = False,
        scale: float | None = None,
    ) -> None:
        super().__init__()
        self.pool, self.center = pool, center
        self.trial_projection = nn.Linear(n_features, width or text_width, bias=width is None)
        self.text_projection = nn.Linear(text_width, width, bias=False) if width else nn.Identity()
        start = torch.tensor(math.log(scale or START_SCALE))
        self.log_scale = nn.Parameter(start, requires_grad=scale is None)
        self.register_buffer("text_mean", torch.zeros(text_width))
        stretch = torch.zeros(min(text_width, _MOST_DIRECTIONS), text_width)
        self.register_buffer("text_stretch", stretch if center and whiten else None)

    def prepare(self, candidates: Descriptions) -> None:
        """Find the mean and the whitening of the training sentences."""
        self.recenter(candidates)
        if self.text_stretch is None:
            return
        _, spread, directions = torch.linalg.svd(candidates.vectors - self.text_mean, False)
        power = spread.square() + 0.1 * spread.square().mean()
        gains = (power[0] / power).sqrt().where(spread > 1e-3 * spread[0], 1)
        rows = (directions * (gains - 1).sqrt()[:, None])[: len(self.text_stretch)]
        self.text_stretch[: len(rows)] = rows

    def recenter(self, candidates: Descriptions) -> None:
        """Find the mean of the training sentences, which moves if the text model is trained."""
        if self.center:
            self.text_mean.copy_(candidates.vectors.mean(0))

    def encode_features(self, features: Tensor) -> Tensor:
        """Return unit embeddings of shape (n_trials, width)."""
        return F.normalize(self.trial_projection(self.pool(features)))

    def encode_candidates(self, candidates: Descriptions) -> Tensor:
        """Return unit prototypes of shape (n_candidates, width)."""
        vectors = candidates.vectors - self.text_mean
        if self.text_stretch is not None:
            vectors = vectors + vectors @ self.text_stretch.T @ self.text_stretch
        return candidates.pooled(self.text_projection(vectors))

    def score(self, trials: Tensor, candidates: Tensor) -> Tensor:
        """Return scaled cosines of shape (n_trials, n_candidates)."""
        return trials @ candidates.T * self.log_scale.exp().clamp(max=100)


class ClassReadout(Readout):
    """A linear layer over the training classes. Candidates are class numbers.

    Parameters
    ----------
    hidden : nn.Module
        Maps the encoder's output to the shape (batch, n_features).
    n_features, n_classes : int
        Sizes of the linear layer.
    """

    def __init__(self, hidden: nn.Module, n_features: int, n_classes: int) -> None:
        super().__init__()
        self.hidden = hidden
        self.linear = nn.Linear(n_features, n_classes)

    def encode_features(self, features: Any) -> Tensor:
        """Return the last hidden layer, of shape (n_trials, n_features)."""
        return self.hidden(features)

    def encode_candidates(self, candidates: Tensor) -> Tensor:
        """Return each class's weights followed by its bias: (n_candidates, n_features + 1)."""
        return torch.cat([self.linear.weight, self.linear.bias[:, None]], 1)[candidates]

    def score(self, trials: Tensor, candidates: Tensor) -> Tensor:
        """Return logits of shape (n_trials, n_candidates)."""
        return F.linear(trials, candidates[:, :-1], candidates[:, -1])
