"""Spatial filters and template correlations of TRCA and TDCA, for all bands and classes at once.

Signals have the shape (bands, trials, channels, times), as ``filter_bank`` returns them.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F


def class_means(x: Tensor, y: Tensor, n_classes: int, dim: int = 1) -> Tensor:
    """Average the trials along `dim` by their class numbers `y`."""
    shares = F.one_hot(y, n_classes).T.to(x)
    shares /= shares.sum(1, keepdim=True)
    return (shares @ x.flatten(dim + 1)).unflatten(-1, x.shape[dim + 1 :])


def trca_filters(x: Tensor, y: Tensor, n_classes: int) -> Tensor:
    """Return each class's steadiest mixture, with ``wᵀQw = 1``: (bands, classes, channels)."""
    counts = y.bincount(minlength=n_classes).to(x)[:, None, None]
    within = class_means(x @ x.mT, y, n_classes) * counts
    means = class_means(x, y, n_classes)
    return _top_eigenvectors(means @ means.mT * counts**2 - within, within, 1, 0.0)[..., 0, :]


def tdca_filters(
    x: Tensor, y: Tensor, references: Tensor, n_delays: int, n_components: int, shrinkage: float
) -> Tensor:
    """Return the filters that all classes share: (bands, components, (n_delays + 1) × channels).

    `references` (classes, rows, times) holds orthonormal bases.
    """
    n_classes, n_times, delays = len(references), x.shape[3], range(n_delays + 1)
    # Advancing a trial is delaying its reference, so no delayed copy of the trials is formed.
    shifted = torch.cat([F.pad(references, (d, 0))[..., :n_times] for d in delays], 1)
    parts = [torch.tensordot(x[:, y == k], shifted[k], ([3], [1])) for k in range(n_classes)]
    projected = torch.cat(parts, 1).unflatten(3, (len(delays), -1)).flatten(2, 3)
    total = (_delayed_outer_sum(x, n_delays) + _outer_sum(projected)) / len(y)
    means = class_means(x, y, n_classes)
    coefficients = class_means(projected, y.sort().values, n_classes)

    def scatter(shares: Tensor) -> Tensor:
        # A class mean is [mean, coefficients · basis], and the basis drops out of its scatter.
        roots = shares.sqrt()[:, None, None]
        return _delayed_outer_sum(roots * means, n_delays) + _outer_sum(roots * coefficients)

    grand_mean = _with_delays(means.mean(1, keepdim=True), n_delays)[:, 0]
    grand_projection = torch.tensordot(coefficients, references, ([1, 3], [0, 1])) / n_classes
    grand, counts = torch.cat([grand_mean, grand_projection], 2), y.bincount().to(x)
    between = scatter(torch.ones_like(counts) / n_classes) - grand @ grand.mT
    if len(y) > n_classes:
        total -= scatter(counts / len(y))
    return _top_eigenvectors(between, total, n_components, shrinkage)


def template_correlations(
    x: Tensor, templates: Tensor, filters: Tensor, references: Tensor | None = None
) -> Tensor:
    """Correlate filtered trials with filtered templates, giving (bands, trials, classes).

    With `references`, both sides are joined by their projection on each class's, as in TDCA.
    Filters that are wider than the channels read delayed copies.
    """
    n_delays = filters.shape[2] // x.shape[2] - 1
    if not n_delays and filters.shape[1] > filters.shape[2]:
        filters = torch.linalg.qr(filters, mode="r")[1]  # The same products from fewer rows.
    ours, theirs = (_filtered(each, filters, n_delays) for each in (x, templates))
    products = ours.flatten(2) @ theirs.flatten(2).mT
    our_power = torch.linalg.vector_norm(ours, dim=(2, 3))[..., None].square()
    their_power = torch.linalg.vector_norm(theirs, dim=(2, 3)).square()
    if references is not None:
        ours = (ours @ references.flatten(0, 1).T).unflatten(3, references.shape[:2])
        theirs = theirs @ references.mT
        products += (ours * theirs.transpose(1, 2)[:, None]).sum((2, 4))
        our_power = our_power + ours.square().sum((2, 4))
        their_power += theirs.square().sum((2, 3))
    return products / (our_power * their_power[:, None]).sqrt().clamp(min=1e-30)


def _filtered(x: Tensor, filters: Tensor, n_delays: int) -> Tensor:
    """Return ``filters @ _with_delays(x)``, from one product for each delay."""
    if not n_delays:
        return filters[:, None] @ x
    first, *later = filters.unflatten(2, (x.shape[2], -1)).permute(3, 0, 1, 2).contiguous()
    joined = _end_to_end(x, n_delays)
    total = first @ joined
    for delay, mixing in enumerate(later, 1):
        total[..., :-delay] += mixing @ joined[..., delay:]
    return total.unflatten(2, (x.shape[1], -1))[..., : x.shape[3]].transpose(1, 2).contiguous()


def _end_to_end(x: Tensor, gap: int) -> Tensor:
    """Join the trials, each followed by `gap` zeros: (bands, channels, trials × (times + gap))."""
    return F.pad(x.transpose(1, 2), (0, gap)).flatten(2)


def _with_delays(x: Tensor, n_delays: int) -> Tensor:
    return F.pad(x, (0, n_delays)).unfold(3, x.shape[3], 1).flatten(2, 3)


def _outer_sum(x: Tensor) -> Tensor:
    joined = x.transpose(1, 2).flatten(2)
    return joined @ joined.mT


def _delayed_outer_sum(x: Tensor, n_delays: int) -> Tensor:
    """Return ``_outer_sum(_with_delays(x, n_delays))`` from one product for each lag."""
    joined, delays = _end_to_end(x, n_delays), range(n_delays + 1)
    lagged = [joined[..., : joined.shape[2] - lag] @ joined[..., lag:].mT for lag in delays]
    rows = [[lagged[b - a] if b >= a else lagged[a - b].mT for b in delays] for a in delays]
    toeplitz = torch.stack([torch.stack(row, 3) for row in rows], 2).flatten(3).flatten(1, 2)
    # That also counts the samples which an advanced copy has lost from its start.
    lost = _with_delays(F.pad(x[..., :n_delays], (n_delays, 0)), n_delays)[..., :n_delays]
    return toeplitz - _outer_sum(lost)


def _top_eigenvectors(numerator: Tensor, denominator: Tensor, n: int, shrinkage: float) -> Tensor:
    """Return rows w with the n largest ``wᵀ numerator w``, given ``wᵀ denominator w = 1``."""
    power = denominator.diagonal(dim1=-2, dim2=-1).mean(-1)[..., None, None]
    identity = torch.eye(denominator.shape[-1]).to(denominator)
    factor = torch.linalg.cholesky(denominator + ((shrinkage + 1e-6) * power + 1e-20) * identity)
    whitener = torch.linalg.solve_triangular(factor, identity, upper=False)
    return torch.linalg.eigh(whitener @ numerator @ whitener.mT)[1][..., -n:].mT @ whitener
