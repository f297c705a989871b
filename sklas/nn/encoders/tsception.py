"""TSception (Ding et al. 2022)."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sklas._data.block import Layout
from sklas._data.channels import electrode
from sklas._data.checks import CHUNK_SAMPLES
from sklas.nn.encoders.base import Encoder
from sklas.nn.layers import AveragePool, Dropout

_POOL, _SLOPE = 8, 0.01


class TSception(Encoder):
    """Temporal filters at three scales, then whole-head and hemisphere filters.

    With 10-10 channel names, the hemisphere filter reads each left electrode and its mirror image.
    Otherwise it takes the first half of the channels as left and the second half as right.

    Parameters
    ----------
    layout : Layout
        The input, with its rate.
    n_temporal, n_spatial : int, default=15
        Filters at each scale, and spatial filters.
    """

    def __init__(self, layout: Layout, *, n_temporal: int = 15, n_spatial: int = 15) -> None:
        super().__init__()
        lengths = [max(1, int(s * layout.rate("TSception"))) for s in (0.5, 0.25, 0.125)]
        self.require_times(layout, lengths[0] - 1 + 3 * _POOL)
        if layout.n_channels < 2:
            raise ValueError(
                'TSception compares hemispheres, so it needs two channels. Try "eegnet".'
            )
        self.hemispheres = _hemispheres(layout)
        self.temporal = nn.ModuleList(nn.Conv1d(1, n_temporal, length) for length in lengths)
        self.temporal_norm = nn.BatchNorm2d(n_temporal)
        self.whole_head = nn.Conv2d(n_temporal, n_spatial, (layout.n_channels, 1))
        self.hemisphere = nn.Conv2d(n_temporal, n_spatial, (len(self.hemispheres[0]), 1))
        self.backbone = nn.Sequential(
            *(nn.LeakyReLU(_SLOPE), AveragePool(2), nn.BatchNorm2d(n_spatial)),
            *(nn.Conv2d(n_spatial, n_spatial, (3, 1)), nn.LeakyReLU(_SLOPE), AveragePool(4)),
            *(nn.BatchNorm2d(n_spatial), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        )
        self.feature_shape = (n_spatial,)

    def run_front(self, x: Tensor, **context: Tensor) -> Tensor:
        """Return (batch, n_spatial, 3, steps): the whole head and each hemisphere."""
        signals = x.flatten(0, 1)
        scales = [_RectifiedPool.apply(signals, c.weight[:, 0], c.bias) for c in self.temporal]  # type: ignore[index]
        maps = self.temporal_norm(
            torch.cat(scales, 1).unflatten(0, x.shape[:2]).permute(0, 3, 1, 2)
        )
        # The three spatial filters run as one, with zeros on the electrodes that each ignores.
        whole = self.whole_head.weight
        halves = [
            torch.zeros_like(whole).index_copy(
                2, torch.tensor(side).to(x.device), self.hemisphere.weight
            )
            for side in self.hemispheres
        ]
        biases = [self.whole_head.bias, self.hemisphere.bias, self.hemisphere.bias]
        rows = F.conv2d(maps, torch.cat([whole, *halves]), torch.cat(biases))  # type: ignore[arg-type]
        return rows.squeeze(2).unflatten(1, (3, -1)).transpose(1, 2)

    def class_layers(self, n_classes: int) -> tuple[nn.Module, int]:
        """Return a hidden layer of 32 units."""
        return nn.Sequential(nn.Linear(self.feature_shape[0], 32), nn.ReLU(), Dropout(0.5)), 32


class _RectifiedPool(torch.autograd.Function):
    """Convolution, leaky ReLU and pooling of (signals, times), giving (signals, steps, maps).

    The unpooled maps are 15 times the input, so they exist only a cache-sized piece at a time,
    and the backward pass keeps just their signs.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernels: Tensor, bias: Tensor) -> Tensor:
        banded, bias = _banded(kernels), bias.repeat(_POOL)
        spans = x.unfold(1, len(banded), _POOL)
        pooled = x.new_empty(*spans.shape[:2], len(kernels))
        ctx.positive = []
        for part, out in zip(_pieces(spans), _pieces(spans, pooled), strict=True):
            maps = F.linear(part.flatten(0, 1), banded.T, bias).to(x.dtype)
            if any(ctx.needs_input_grad):
                ctx.positive.append(maps.clamp(min=0).sign_().to(torch.uint8))
            maps = F.leaky_relu_(maps, _SLOPE).view(len(part), -1, 1, len(kernels))
            out.copy_(F.avg_pool2d(maps.permute(0, 3, 1, 2), (_POOL, 1)).squeeze(3).mT)
        ctx.save_for_backward(x, kernels)
        return pooled

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:  # type: ignore[override]
        x, kernels = ctx.saved_tensors
        banded = _banded(kernels)
        spans = x.unfold(1, len(banded), _POOL)
        grad_banded, grad_bias, grad_spans = (
            torch.zeros_like(banded),
            banded.new_zeros(banded.shape[1]),
            [],
        )
        for part, above, positive in zip(
            _pieces(spans), _pieces(spans, grad), ctx.positive, strict=True
        ):
            slopes = positive.to(x.dtype).clamp_(min=_SLOPE)
            grad_maps = slopes.mul_(torch.cat([above.flatten(0, 1) / _POOL] * _POOL, 1))
            grad_banded.addmm_(part.flatten(0, 1).T, grad_maps)
            grad_bias += grad_maps.sum(0)
            if ctx.needs_input_grad[0]:
                grad_spans.append((grad_maps @ banded.T).view(part.shape))
        shifts = grad_banded.unflatten(1, (_POOL, -1)).unfold(0, kernels.shape[1], 1)
        grad_x = None
        if grad_spans:
            grad_x = torch.ops.aten.unfold_backward(
                torch.cat(grad_spans), x.shape, 1, len(banded), _POOL
            )
        return grad_x, shifts.diagonal().sum(-1), grad_bias.view(_POOL, -1).sum(0)


def _banded(kernels: Tensor) -> Tensor:
    """Return the matrix that gives all maps at the samples of one pool, from their input span."""
    return torch.cat([F.pad(kernels, (shift, _POOL - 1 - shift)) for shift in range(_POOL)]).T


def _pieces(spans: Tensor, values: Tensor | None = None) -> tuple[Tensor, ...]:
    size = max(1, CHUNK_SAMPLES // spans[0].numel()) if spans.device.type == "cpu" else len(spans)
    return (spans if values is None else values).split(size)


def _hemispheres(layout: Layout) -> tuple[list[int], list[int]]:
    position = {electrode(name): i for i, name in enumerate(layout.ch_names or ())}
    left, right = [], []
    for name, i in position.items():
        match = re.fullmatch(r"(FP|AF|F|FC|FT|C|T|CP|TP|P|PO|O)([13579])", name)
        if match and (mirror := f"{match[1]}{int(match[2]) + 1}") in position:
            left.append(i)
            right.append(position[mirror])
    half = layout.n_channels // 2
    return (left, right) if left else (list(range(half)), list(range(half, 2 * half)))
