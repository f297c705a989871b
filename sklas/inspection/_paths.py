"""Integrating a gradient along a straight line, until the attributions add up."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from captum.attr import IntegratedGradients
from torch import Tensor

TOLERANCE = 0.05
_POINTS = 8


@dataclass(frozen=True, eq=False)
class Path:
    """One line for each item of a batch.

    Attributes
    ----------
    step, gradient : Tensor of shape (batch, ...)
        The input minus the baseline, and the mean gradient. Their product is the attribution.
    change : Tensor of shape (batch,)
        The score at the input minus that at the baseline.
    """

    step: Tensor
    gradient: Tensor
    change: Tensor

    @property
    def error(self) -> Tensor:
        """By how much each item's attributions miss its change in score, of shape (batch,)."""
        return ((self.step * self.gradient).flatten(1).sum(1) - self.change).abs()


def completeness_gap(paths: list[Path]) -> float:
    """Return the summed errors as a share of the summed sizes of the changes."""
    error = sum(path.error.sum().item() for path in paths)
    return error / (sum(path.change.abs().sum().item() for path in paths) + 1e-12)


def integrate(
    score: Callable[..., Tensor],
    inputs: Tensor,
    baseline: Tensor,
    arguments: tuple[Tensor, ...],
    *,
    n_steps: int,
    batch_size: int,
    most_splits: int = 32,
    scale: float | None = None,
) -> Path:
    """Integrate ``score(inputs, *arguments)``, of shape (batch,), along the line from `baseline`.

    The line starts as pieces of eight Gauss-Legendre points, about `n_steps` in all. A score often
    changes in a few sharp steps, so only the piece that adds up worst is halved, again and again,
    until the error is a small share of `scale`: by default, of the changes in score.
    """
    method, step = IntegratedGradients(score, multiply_by_inputs=False), inputs - baseline

    @functools.cache
    @torch.no_grad()
    def score_at(share: float) -> Tensor:
        return score(baseline + share * step, *arguments)

    def piece(start: float, stop: float) -> Path:
        gradient = method.attribute(
            baseline + stop * step,
            baseline + start * step,
            additional_forward_args=arguments or None,
            n_steps=_POINTS,
            internal_batch_size=max(batch_size, len(inputs)),
        )
        weighted = (stop - start) * gradient.detach().to(step)
        return Path(step, weighted, score_at(stop) - score_at(start))

    edges = np.linspace(0, 1, math.ceil(n_steps / _POINTS) + 1).tolist()
    pieces = {span: piece(*span) for span in itertools.pairwise(edges)}
    change = score_at(1.0) - score_at(0.0)
    allowed = TOLERANCE * (scale or change.abs().sum().item())
    for n_splits in itertools.count():
        whole = Path(step, sum((p.gradient for p in pieces.values()), step * 0), change)
        errors = {span: each.error.sum().item() for span, each in pieces.items()}
        # Large errors that happen to cancel would pass the first test alone.
        is_done = whole.error.sum() <= allowed and sum(errors.values()) <= 3 * allowed
        if is_done or n_splits == most_splits:
            break
        start, stop = worst = max(errors, key=errors.__getitem__)
        del pieces[worst]
        middle = (start + stop) / 2
        pieces |= {span: piece(*span) for span in ((start, middle), (middle, stop))}
    return whole
