"""Small layers that are cheaper than torch's own on a CPU."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Row b holds the bits of byte b as 0 and 2: eight values of a dropout mask with p = 0.5.
_HALF_MASKS = 2.0 * ((torch.arange(256)[:, None] >> torch.arange(8)) & 1)


class Dropout(nn.Dropout):
    """Dropout that spends 1 or 16 random bits on a value, where torch's CPU kernel spends 64."""

    def forward(self, x: Tensor) -> Tensor:
        """Zero each value with probability ``p`` in training, and rescale the rest."""
        if not self.training or self.p == 0:
            return x
        if x.device.type != "cpu" or self.p == 1:
            return super().forward(x)
        if self.p == 0.5:
            mask = F.embedding(_random_words(x.numel(), 1).view(torch.uint8).int(), _HALF_MASKS)
        else:
            kept = _random_words(x.numel(), 16).view(torch.int16) >= round((self.p - 0.5) * 2**16)
            mask = kept.view(torch.uint8).to(x.dtype).mul_(1 / (1 - self.p))
        # The mask takes the memory order of x, which keeps the product a single dense pass.
        return x * mask.to(x.dtype).as_strided(x.shape, torch.empty_like(x, device="meta").stride())


class AveragePool(nn.Module):
    """Average pooling of (batch, maps, 1, times) that adds each sample once despite overlap."""

    def __init__(self, size: int, stride: int | None = None, padding: int = 0) -> None:
        super().__init__()
        self.size, self.stride, self.padding = size, stride or size, padding

    def forward(self, x: Tensor) -> Tensor:
        """Pool along the last axis; padding counts as zeros."""
        if self.padding:
            x = F.pad(x, (self.padding, self.padding))
        step = math.gcd(self.size, self.stride)
        x = F.avg_pool2d(x, (1, step))
        if self.size == self.stride:
            return x
        return F.avg_pool2d(x, (1, self.size // step), (1, self.stride // step))


class AveragePlusMaxPool(nn.Module):
    """The sum of average and max pooling along the last axis, flattened: a LaS readout."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, x: Tensor) -> Tensor:
        """Map (batch, rows, n) to (batch, rows * (n // size))."""
        spans = x.unfold(-1, self.size, self.size)
        return (spans.mean(-1) + spans.max(-1).values).flatten(1)


class Tokens(nn.Module):
    """Turn feature maps into a sequence."""

    def forward(self, x: Tensor) -> Tensor:
        """Map (batch, maps, 1, times) to (batch, times, maps)."""
        return x.squeeze(2).mT


class UnitLength(nn.Module):
    """Scale each row of (batch, width) to this `length`."""

    def __init__(self, length: float = 1.0) -> None:
        super().__init__()
        self.length = length

    def forward(self, x: Tensor) -> Tensor:
        """Keep the shape."""
        return F.normalize(x) * self.length


def _random_words(n_values: int, bits_each: int) -> Tensor:
    n_words = -(-n_values * bits_each // 64)
    return torch.empty(n_words, dtype=torch.int64).random_(-(2**63), None)
