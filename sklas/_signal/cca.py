"""Canonical correlations of many trials with many references at once."""

from __future__ import annotations

import torch
from torch import Tensor

from sklas._signal.filterbank import orthonormal_rows

_FEW_MATRICES, _MOST_ROUNDS, _IMPURITY = 256, 7, 5e-3


def squared_canonical_correlations(x: Tensor, references: Tensor) -> Tensor:
    """Return the largest squared canonical correlation of each signal with each reference.

    Parameters
    ----------
    x : Tensor of shape (..., n_channels, n_times)
        Centred signals, of any rank.
    references : Tensor of shape (n_references, n_rows, n_times)
        Orthonormal bases.

    Returns
    -------
    Tensor of shape (..., n_references)
    """
    bases = orthonormal_rows(x).flatten(0, -3).float()
    overlaps = bases @ references.flatten(0, 1).to(bases).T
    overlaps = overlaps.unflatten(2, references.shape[:2]).transpose(1, 2).flatten(0, 1)
    if overlaps.shape[1] > overlaps.shape[2]:
        overlaps = overlaps.mT
    return _largest_eigenvalue(overlaps @ overlaps.mT).view(*x.shape[:-2], -1).to(x.dtype)


def _largest_eigenvalue(grams: Tensor) -> Tensor:
    """Return the top eigenvalue of each positive semi-definite matrix in (many, n, n).

    LAPACK takes one small matrix at a time. Repeated squaring takes all at once, and leaves a
    projector on the top eigenvector, whose Rayleigh quotient is within 2e-5 of the eigenvalue at
    worst, and typically exact.
    """
    if len(grams) < _FEW_MATRICES:
        return torch.linalg.eigvalsh(grams)[:, -1]
    return _rayleigh_quotient(grams, grams, n_rounds=3)


def _rayleigh_quotient(grams: Tensor, power: Tensor, n_rounds: int, done: int = 0) -> Tensor:
    """Square `power` twice in each round, and go on only with the matrices that need it."""
    for _ in range(n_rounds):
        # The offset keeps vanishing entries from going denormal, which is slow.
        power = torch.addcdiv(power.new_tensor(1e-9), power, _trace(power) + 1e-30)
        power = power @ power
        last, power = power, power @ power
    done, trace = done + n_rounds, _trace(power).flatten()
    quotient = (power * grams).sum((1, 2)) / trace
    # Only a matrix of rank one has the trace of its square equal to the square of its trace.
    mixed = (trace < (1 - _IMPURITY) * _trace(last).flatten() ** 2).nonzero()[:, 0]
    if done < _MOST_ROUNDS and len(mixed):
        quotient[mixed] = _rayleigh_quotient(grams[mixed], power[mixed], 1, done)
    return quotient


def _trace(matrices: Tensor) -> Tensor:
    return matrices.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
