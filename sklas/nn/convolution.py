"""Convolutions over time, in the forms that are fastest for the long kernels of EEG networks.

Feature maps have the shape (batch, maps, 1, times) and lie in memory with maps last, which is the
order that torch's CPU kernels for normalisation and pooling vectorise over.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
from scipy.fft import next_fast_len
from torch import Tensor, nn
from torch.nn import functional as F

# With fewer multiplications or channels than these, the transform costs more than it saves.
_SPECTRAL_FROM, _SPECTRAL_CHANNELS = 2**27, 12


def as_maps(x: Tensor) -> Tensor:
    """Map (batch, maps, times) to (batch, maps, 1, times) with maps last in memory."""
    return x.mT.contiguous().unsqueeze(1).permute(0, 3, 1, 2)


def depthwise(x: Tensor, kernels: Tensor, bias: Tensor | None = None) -> Tensor:
    """Filter each map with its own kernel, keeping the length.

    Parameters
    ----------
    x : Tensor of shape (batch, maps, 1, times)
    kernels : Tensor of shape (maps, length)
    bias : Tensor of shape (maps,), optional
    """
    kernels = F.pad(kernels, (1 - kernels.shape[1] % 2, 0))
    if x.device.type != "cpu" or not torch.is_grad_enabled():
        return _correlate(x, kernels, bias)
    return _Depthwise.apply(x, kernels, bias)


def convolve(x: Tensor, kernels: Tensor, bias: Tensor | None = None, padding: int = 0) -> Tensor:
    """Compute ``conv1d`` for a long kernel over many channels.

    Large CPU inputs go block by block through a short Fourier transform, written as matrix
    products. That takes about a third of the multiplications.

    Parameters
    ----------
    x : Tensor of shape (batch, channels, times)
    kernels : Tensor of shape (maps, channels, length)
    bias : Tensor of shape (maps,), optional
    padding : int, default=0
        Zeros on each side.

    Returns
    -------
    Tensor of shape (batch, maps, times + 2 * padding - length + 1), in any memory order.
    """
    n_maps, n_channels, length = kernels.shape
    n_out = x.shape[-1] + 2 * padding - length + 1
    is_small = len(x) * n_out * kernels.numel() < _SPECTRAL_FROM or n_channels < _SPECTRAL_CHANNELS
    if x.device.type != "cpu" or length < 15 or is_small:
        return F.conv2d(as_maps(x), kernels.unsqueeze(2), bias, padding=(0, padding)).squeeze(2)

    n_blocks = math.ceil(n_out / (2 * length))
    hop = math.ceil(n_out / n_blocks)
    size = hop + length - 1
    analysis, synthesis = _fourier_bases(size, hop, x.dtype)
    padded = F.pad(x.transpose(0, 1), (padding, padding + n_blocks * hop - n_out))
    spectra = analysis @ padded.unfold(-1, size, hop).reshape(-1, size).T
    response = analysis[:, :length] @ kernels.reshape(-1, length).T
    real, imag = response.view(-1, 2, n_maps, n_channels).unbind(1)
    # Multiplying by the conjugate response, as a real matrix, correlates.
    mixing = torch.cat([torch.cat([real, imag], 2), torch.cat([-imag, real], 2)], 1)
    mixed = mixing @ spectra.view(len(mixing), 2 * n_channels, -1)
    y = (mixed.view(len(analysis), -1).T @ synthesis).view(n_maps, len(x), -1)
    if bias is not None:
        y = y + bias[:, None, None]
    return y[..., :n_out].transpose(0, 1)


def fold_norm(kernels: Tensor, bias: Tensor | float, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """Return the kernels and bias that also apply `norm` with its running statistics."""
    assert norm.running_mean is not None
    assert norm.running_var is not None
    gain = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
    folded = kernels * gain.view(-1, *[1] * (kernels.ndim - 1))
    return folded, (bias - norm.running_mean) * gain + norm.bias


class TemporalSpatialConv(nn.Module):
    """A temporal convolution, one over all electrodes, and batch normalisation.

    Nothing nonlinear lies between the convolutions, so they run as one kernel, and the
    (maps × electrodes × times) array between them is never formed.
    """

    def __init__(
        self, n_channels: int, n_maps: int, length: int, padding: int = 0, bias: bool = True
    ) -> None:
        super().__init__()
        self.temporal = nn.Conv2d(1, n_maps, (1, length), padding=(0, padding))
        self.spatial = nn.Conv2d(n_maps, n_maps, (n_channels, 1), bias=bias)
        self.norm = nn.BatchNorm2d(n_maps)
        self.padding = padding

    def forward(self, x: Tensor) -> Tensor:
        """Map (batch, channels, times) to (batch, maps, 1, new times)."""
        spatial = self.spatial.weight.squeeze(3)
        kernels = spatial.mT @ self.temporal.weight.flatten(1)
        bias = F.linear(self.temporal.bias, spatial.sum(2), self.spatial.bias)  # type: ignore[arg-type]
        if not self.norm.training:
            kernels, bias = fold_norm(kernels, bias, self.norm)
        maps = as_maps(convolve(x, kernels, bias, self.padding))
        return self.norm(maps) if self.norm.training else maps


def _correlate(x: Tensor, kernels: Tensor, bias: Tensor | None = None) -> Tensor:
    padding = (0, kernels.shape[1] // 2)
    x = x.contiguous(memory_format=torch.channels_last)
    return F.conv2d(x, kernels[:, None, None], bias, padding=padding, groups=len(kernels))


class _Depthwise(torch.autograd.Function):
    """oneDNN is fast on long depthwise kernels only forwards, so gradients go other ways."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernels: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, kernels)
        return _correlate(x, kernels, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        x, kernels = ctx.saved_tensors
        grad_x = _correlate(grad, kernels.flip(1)) if ctx.needs_input_grad[0] else None
        grad_bias = grad.sum((0, 2, 3)) if ctx.needs_input_grad[2] else None
        if not ctx.needs_input_grad[1]:
            return grad_x, None, grad_bias
        reach = kernels.shape[1] // 2
        n_fft = next_fast_len(max(x.shape[3], reach + 1) + reach, real=True)
        cross = torch.fft.rfft(x, n_fft).mul_(torch.fft.rfft(grad, n_fft).conj_physical_())
        by_lag = torch.fft.irfft(cross.sum((0, 2)), n_fft).roll(reach, 1)
        return grad_x, by_lag[:, : kernels.shape[1]], grad_bias


@functools.lru_cache(maxsize=32)
@torch.inference_mode(False)
def _fourier_bases(size: int, n_out: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Return the real DFT (2 bins, size) and its inverse up to `n_out` samples (2 bins, n_out)."""
    bins = torch.arange(size // 2 + 1, dtype=torch.float64)
    angles = torch.outer(bins, torch.arange(size).double()) * (2 * math.pi / size)
    analysis = torch.stack([angles.cos(), -angles.sin()], 1)
    weights = torch.where((bins == 0) | (2 * bins == size), 1.0, 2.0).double() / size
    synthesis = weights[:, None, None] * analysis[..., :n_out]
    return analysis.flatten(0, 1).to(dtype), synthesis.flatten(0, 1).to(dtype)
