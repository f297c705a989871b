"""Bringing trials to one scale, whatever their unit, type and offset."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

# glibc gives freed arrays back to the system, and then pays a page fault for each page of the next,
# until it has seen one larger array freed. This is that array: no page of it is ever touched.
np.empty(2**25 - 2**16, dtype=np.uint8)

_LARGEST_OFFSET = 32  # In SDs.


def to_tensor(data: ArrayLike, device: torch.device | str = "cpu") -> Tensor:
    """Return a floating tensor that holds `data` exactly. It may share memory, so never write."""
    array: NDArray[Any] = np.asarray(data)
    array = np.require(
        array, np.float32 if np.can_cast(array.dtype, "f4") else np.float64, ["C", "W"]
    )
    # NumPy calls a reversed axis of length 1 contiguous, and torch refuses it.
    return torch.from_numpy(array.copy() if min(array.strides) < 0 else array).to(device)


def constant(values: Sequence[Any], like: Tensor) -> Tensor:
    """Return ``like.new_tensor(values)``, without waiting for the device as that does."""
    return torch.tensor(values, dtype=like.dtype).to(like.device, non_blocking=True)


def standardize(x: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Remove each channel's mean, and scale each trial to an SD of 1 over all its channels.

    Parameters
    ----------
    x : Tensor of shape (n_trials, n_channels, n_times)
        Finite samples of any magnitude. A flat trial stays zero.
    dtype : torch.dtype, default=torch.float32
        The type returned.
    """
    centred, spread = _centred(x.to(dtype))
    is_exact = (spread > 1e-15) & (spread < 1e15)
    if torch.finfo(dtype).bits < torch.finfo(x.dtype).bits:
        is_exact &= x[..., :1].abs().amax(1, keepdim=True) < _LARGEST_OFFSET * spread
    if not is_exact.all():
        # The squares left the range of float32, or an offset took too many of its digits.
        peak = x.abs().amax((1, 2), keepdim=True).double()
        centred, spread = _centred(x / peak.where(peak > 0, 1))
    return centred.div_(spread.clamp(min=1e-20)).to(dtype)


def restandardize(x: Tensor) -> Tensor:
    """Standardise windows cut from standardised trials, without waiting for the device."""
    centred, spread = _centred(x)
    return centred.div_(spread.clamp(min=1e-20))


def _centred(x: Tensor) -> tuple[Tensor, Tensor]:
    centred = x - x.mean(-1, keepdim=True)
    norm = torch.linalg.vector_norm(centred, dim=(1, 2), keepdim=True)
    return centred, norm / (x.shape[1] * x.shape[2]) ** 0.5
