"""TSception (Ding et al. 2022)."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight

from sklas._data.block import Layout
from sklas._data.channels import electrode
from sklas.nn.convolution import as_maps
from sklas.nn.encoders.base import Encoder
from sklas.nn.layers import AveragePool, Dropout

_POOL, _SLOPE, _PIECE = 8, 0.01, 2**16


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
        n_at_once = max(1, _PIECE // x[0].numel()) if x.device.type == "cpu" else len(x)
        maps = torch.cat([self._pooled(piece) for piece in x.split(n_at_once)])
        maps = self.temporal_norm(maps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        # The three spatial filters run as one, with zeros on the electrodes that each ignores.
        whole, half = self.whole_head, self.hemisphere
        weights = [whole.weight] + [
            torch.zeros_like(whole.weight).index_copy(2, side, half.weight) for side in self.sides
        ]
        biases: Any = [whole.bias, half.bias, half.bias]
        mixing = torch.cat(weights).transpose(1, 2).flatten(1)
        rows = F.linear(maps.flatten(2), mixing, torch.cat(biases))
        rows = rows.unflatten(2, (3, -1)).permute(0, 3, 2, 1)
        return rows.contiguous(memory_format=torch.channels_last)

    def _pooled(self, x: Tensor) -> Tensor:
        """Map (batch, channels, times) to (batch, steps of all scales, channels, maps)."""
        convs: Any = self.temporal
        signals, keep = x.flatten(0, 1), torch.is_grad_enabled()
        scales = (_RectifiedPool.apply(signals, c.weight, c.bias, keep) for c in convs)
        return torch.cat([maps.unflatten(0, x.shape[:2]).transpose(1, 2) for maps in scales], 1)

    def class_layers(self, n_classes: int) -> tuple[nn.Module, int]:
        """Return a hidden layer of 32 units."""
        return nn.Sequential(nn.Linear(self.feature_shape[0], 32), nn.ReLU(), Dropout(0.5)), 32


class _RectifiedPool(torch.autograd.Function):
    """Convolution, leaky ReLU and pooling of (signals, times), giving (signals, steps, maps).

    The unpooled maps are 15 times the input, so they exist only a cache-sized piece at a time,
    and the backward pass keeps just their signs.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernels: Tensor, bias: Tensor, keep_signs: bool) -> Tensor:
        ctx.unread = (x.shape[1] - kernels.shape[2] + 1) % _POOL
        x, kernels = _as_one_map(x[:, : x.shape[1] - ctx.unread]), _as_one_map(kernels[:, 0])
        maps = F.leaky_relu_(F.conv2d(x, kernels, bias), _SLOPE)
        pooled = F.avg_pool2d(maps, (1, _POOL))[:, :, 0].mT
        if keep_signs:
            ctx.save_for_backward(x, kernels, maps[:, :, 0].mT.sign_().to(torch.int8))
        return pooled

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        x, kernels, signs = ctx.saved_tensors
        slopes = signs.to(grad.dtype).clamp_(min=_SLOPE)
        slopes.unflatten(1, (-1, _POOL)).mul_(grad[:, :, None] / _POOL)
        above, grad_x = as_maps(slopes.mT), None
        if ctx.needs_input_grad[0]:
            grad_x = F.pad(F.conv_transpose2d(above, kernels)[:, 0, 0], (0, ctx.unread))
        grad_kernels = conv2d_weight(x, kernels.shape, above)[:, :, 0]
        return grad_x, grad_kernels, slopes.sum(0).sum(0), None


def _as_one_map(x: Tensor) -> Tensor:
    # `contiguous` would leave the stride of a single map, by which torch picks its fast kernel.
    return x[:, None, None].clone(memory_format=torch.channels_last)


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
