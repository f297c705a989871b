"""Band covariances, common spatial patterns and their selection (Ang et al. 2012)."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from sklas._signal.scaling import constant


def band_covariances(x: Tensor, bands: Sequence[Sequence[float]], sfreq: float) -> Tensor:
    """Return the spatial covariance in each band, from one FFT.

    Parameters
    ----------
    x : Tensor of shape (..., n_channels, n_times)
    bands : sequence of (low, high)
        Pass bands in Hz. Each fades out over 1 Hz, or one bin, to either side of its edges.
    sfreq : float
        Sampling rate in Hz.

    Returns
    -------
    Tensor of shape (..., n_bands, n_channels, n_channels)
    """
    n_times = x.shape[-1]
    spectrum = torch.view_as_real(torch.fft.rfft(x))
    step = sfreq / n_times
    fade = max(1.0, step)
    freqs = torch.arange(spectrum.shape[-2], device=x.device, dtype=x.dtype) * step
    edges = constant(bands, freqs)
    inside = torch.minimum(freqs - edges[:, :1], edges[:, 1:] - freqs)
    # Real and imaginary parts lie side by side, and share a gain.
    gains = ((inside / fade + 1).clamp(0, 2).sqrt() / n_times).repeat_interleave(2, 1)
    covariances = []
    for (low, high), gain in zip(bands, gains, strict=True):
        first, last = max(math.ceil((low - fade) / step), 0), math.floor((high + fade) / step)
        bins = slice(2 * first, 2 * last + 2)
        scaled = spectrum.flatten(-2)[..., bins] * gain[bins]
        covariances.append(scaled @ scaled.mT)
    return torch.stack(covariances, -3)


def _generalised_eigenvectors(numerator: Tensor, denominator: Tensor) -> Tensor:
    """Solve ``numerator w = λ denominator w``; return the w as rows, by rising λ.

    Each has ``wᵀ denominator w = 1``. Directions that the data lack, as after an average
    reference, get a row of zeros and the λ of 0.5, where CSP never looks.
    """
    power, directions = torch.linalg.eigh(denominator)
    present = power > 1e-6 * power.mean(-1, keepdim=True)
    whitener = directions * torch.where(present, power.rsqrt(), 0).unsqueeze(-2)
    whitened = whitener.mT @ numerator @ whitener + torch.diag_embed(~present * 0.5)
    return (whitener @ torch.linalg.eigh(whitened).eigenvectors).mT


def csp_filters(covariances: Tensor, y: Tensor, targets: Tensor) -> Tensor:
    """Return filters for each target class against the rest.

    Parameters
    ----------
    covariances : Tensor of shape (n_trials, n_bands, n_channels, n_channels)
    y : Tensor of shape (n_trials,)
        Class numbers. Trials marked -1 are left out.
    targets : Tensor of shape (n_targets,)

    Returns
    -------
    Tensor of shape (n_targets, n_bands, n_channels, n_channels)
        Filters as rows, from the one that the target class drives least to the one it drives most.
    """
    traces = covariances.diagonal(dim1=-2, dim2=-1).sum(-1).clamp(min=1e-20)
    is_target = targets[:, None] == y
    members = torch.cat([is_target, ~is_target & (y >= 0)]).to(traces)
    weights = members / members.sum(1, keepdim=True) / traces.T[:, None]
    means = weights @ covariances.flatten(2).transpose(0, 1)
    own, rest = means.unflatten(2, covariances.shape[2:]).transpose(0, 1).double().chunk(2)
    return _generalised_eigenvectors(own, own + rest)


def log_variances(covariances: Tensor, filters: Tensor) -> Tensor:
    """Return the log share of each filter in its band's variance.

    Parameters
    ----------
    covariances : Tensor of shape (n_trials, n_bands, n_channels, n_channels)
    filters : Tensor of shape (n_targets, n_bands, n_filters, n_channels)

    Returns
    -------
    Tensor of shape (n_targets, n_trials, n_bands * n_filters)
    """
    outer = (filters.unsqueeze(-1) * filters.unsqueeze(-2)).flatten(-2).to(covariances)
    variances = torch.einsum("tbfe,nbe->tnbf", outer, covariances.flatten(2)).double()
    variances = variances.clamp(min=1e-20)
    shares = variances / variances.sum(-1, keepdim=True) if filters.shape[2] > 1 else variances
    return shares.log().flatten(2)


def mutual_information(features: Tensor, is_target: Tensor) -> Tensor:
    """Estimate each feature's information about a binary label, in nats, by Gaussian kernels.

    Parameters
    ----------
    features : Tensor of shape (n_trials, n_features)
    is_target : Tensor of shape (n_trials,)
    """
    # Densities are read off a grid, so that the cost is linear in the number of trials.
    n_points = 96
    low, high = features.T.float().aminmax(dim=1, keepdim=True)
    places = (features.T.float() - low) / (high - low).clamp(min=1e-9) * (n_points - 1)
    gaps = torch.arange(1 - n_points, n_points, device=features.device)
    nearest = places.round().long()
    joint = []
    for members in (is_target, ~is_target):
        own = places[:, members]
        width = own.std(1, correction=0) * (4 / (3 * own.shape[1])) ** 0.2
        counts = torch.zeros(len(own), n_points, device=own.device)
        counts.scatter_add_(1, nearest[:, members], torch.ones_like(own))
        width = width.clamp(min=0.5)[:, None]
        kernel = torch.exp((-0.5 * (gaps / width) ** 2).clamp(min=-30)) / width
        density = (counts.flip(1)[:, None] @ kernel.unfold(1, n_points, 1))[:, 0]
        joint.append(density.gather(1, nearest))
    posterior = joint[0] / (joint[0] + joint[1])
    return _entropy(is_target.float().mean()) - _entropy(posterior).mean(1)


def _entropy(p: Tensor) -> Tensor:
    return torch.special.entr(p) + torch.special.entr(1 - p)
