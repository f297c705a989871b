"""TSception (Ding et al. 2022)."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sklas._data.block import Layout
from sklas._data.channels import electrode
from sklas.nn.encoders.base import Encoder
from sklas.nn.layers import AveragePool, Dropout

_POOL, _SLOPE, _PIECE = 8, 0.01, 4096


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

    sides: Tensor

    def __init__(self, layout: Layout, *, n_temporal: int = 15, n_spatial: int = 15) -> None:
        super().__init__()
        lengths = [max(1, int(s * layout.rate("TSception"))) for s in (0.5, 0.25, 0.125)]
        self.require_times(layout, lengths[0] - 1 + 3 * _POOL)
        if layout.n_channels < 2:
            raise ValueError(
                'TSception compares hemispheres, so it needs two channels. Try "eegnet".'
            )
        left, right = _hemispheres(layout)
        self.register_buffer("sides", torch.tensor([left, right]))
        self.temporal = nn.ModuleList(nn.Conv1d(1, n_temporal, length) for length in lengths)
        self.temporal_norm = nn.BatchNorm2d(n_temporal)
        self.whole_head = nn.Conv2d(n_temporal, n_spatial, (layout.n_channels, 1))
        self.hemisphere = nn.Conv2d(n_temporal, n_spatial, (len(left), 1))
        self.backbone = nn.Sequential(
            *(nn.LeakyReLU(_SLOPE), AveragePool(2), nn.BatchNorm2d(n_spatial)),
            *(nn.Conv2d(n_spatial, n_spatial, (3, 1)), nn.LeakyReLU(_SLOPE), AveragePool(4)),
            *(nn.BatchNorm2d(n_spatial), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        )
        self.feature_shape = (n_spatial,)

    def run_front(self, x: Tensor, **context: Tensor) -> Tensor:
        """Return (batch, n_spatial, 3, steps): the whole head and each hemisphere."""
        signals = x.transpose(0, 1).flatten(0, 1)
        convs: Any = self.temporal
        keep = torch.is_grad_enabled()
        maps = torch.cat(
            [_RectifiedPool.apply(signals, c.weight[:, 0], c.bias, keep) for c in convs], 2
        )
        maps = self.temporal_norm(maps[None]).view(len(maps) * x.shape[1], -1)
        # The three spatial filters run as one, with zeros on the electrodes that each ignores.
        whole, half = self.whole_head, self.hemisphere
        weights = [whole.weight] + [
            torch.zeros_like(whole.weight).index_copy(2, side, half.weight) for side in self.sides
        ]
        biases: Any = [whole.bias, half.bias, half.bias]
        rows = torch.addmm(torch.cat(biases)[:, None], torch.cat(weights).flatten(1), maps)
        rows = rows.view(3, len(whole.weight), len(x), -1).permute(2, 1, 0, 3)
        return rows.contiguous(memory_format=torch.channels_last)

    def class_layers(self, n_classes: int) -> tuple[nn.Module, int]:
        """Return a hidden layer of 32 units."""
        return nn.Sequential(nn.Linear(self.feature_shape[0], 32), nn.ReLU(), Dropout(0.5)), 32


class _RectifiedPool(torch.autograd.Function):
    """Convolution, leaky ReLU and pooling of (signals, times), giving (maps, signals, steps).

    The unpooled maps are 15 times the input, so they exist only a cache-sized piece at a time,
    and the backward pass keeps just their signs.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernels: Tensor, bias: Tensor, keep_signs: bool) -> Tensor:
        # Dividing by the pool's size first turns its mean into a sum.
        banded, bias = _banded(kernels) / _POOL, bias.repeat(_POOL)[:, None] / _POOL
        pooled, ctx.signs = [], []
        for spans in _pieces(x, banded.shape[1]):
            maps = F.leaky_relu_(torch.mm(banded, spans.flatten(0, 1).T).add_(bias), _SLOPE)
            pooled.append(maps.view(_POOL, len(kernels), len(spans), -1).sum(0))
            if keep_signs:
                ctx.signs.append(maps.sign_().to(torch.int8))
        ctx.save_for_backward(x, kernels)
        return torch.cat(pooled, 1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        x, kernels = ctx.saved_tensors
        banded = _banded(kernels)
        pieces = _pieces(x, banded.shape[1])
        grad_banded, grad_bias, grad_spans = torch.zeros_like(banded), 0, []
        for spans, above, signs in zip(
            pieces, grad.split(len(pieces[0]), 1), ctx.signs, strict=True
        ):
            slopes = signs.to(x.dtype).clamp_(min=_SLOPE)
            slopes.view(_POOL, len(kernels), -1).mul_(above.flatten(1) / _POOL)
            grad_banded.addmm_(slopes, spans.flatten(0, 1))
            grad_bias = grad_bias + slopes.sum(1).view(_POOL, -1).sum(0)
            if ctx.needs_input_grad[0]:
                grad_spans.append((slopes.T @ banded).view(spans.shape))
        grad_x = None
        if grad_spans:
            fold = torch.ops.aten.unfold_backward
            grad_x = fold(torch.cat(grad_spans), x.shape, 1, banded.shape[1], _POOL)
        shifts = grad_banded.unflatten(0, (_POOL, -1)).unfold(2, kernels.shape[1], 1)
        return grad_x, shifts.diagonal(dim1=0, dim2=2).sum(-1), grad_bias, None  # type: ignore[return-value]


def _banded(kernels: Tensor) -> Tensor:
    """Return the matrix that gives all maps at the samples of one pool, from their input span."""
    return torch.cat([F.pad(kernels, (shift, _POOL - 1 - shift)) for shift in range(_POOL)])


def _pieces(x: Tensor, span: int) -> tuple[Tensor, ...]:
    spans = x.unfold(1, span, _POOL)
    return spans.split(max(1, _PIECE // spans.shape[1]) if x.device.type == "cpu" else len(x))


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
