"""Covariances in tangent space (Barachant et al. 2012), band by band and second by second."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from sklas._data.block import Layout
from sklas._signal.csp import band_covariances
from sklas._signal.filterbank import check_bands
from sklas.nn.encoders.base import Encoder, Recipe
from sklas.nn.layers import Dropout
from sklas.nn.readouts import CosineReadout, Readout

_BANDS = ((1.0, 8.0), (8.0, 30.0), (8.0, 13.0))
_MOST_REFERENCE_TRIALS = 128


class Tangent(Encoder):
    """A Riemannian encoder for rhythms, with no trained weights of its own.

    Each band and span of time gives a covariance, mapped to the tangent space at the Riemannian
    mean of the training trials. Each such block of features is then weighted by how well its
    classes separate in training, so that the many blocks without signal add little noise.

    Parameters
    ----------
    layout : Layout
        The input, with its rate.
    bands : sequence of (low, high), optional
        In Hz. By default 1–8, 8–30 and 8–13, as far as the rate allows.
    span : float, default=1.0
        The rough length in seconds over which each covariance is taken.
    shrinkage : float, default=0.5
        The share of each covariance that is replaced by a multiple of the identity.
    dropout : float, default=0.5
        On the features.
    """

    recipe = Recipe(learning_rate=1e-3, steps=300, epochs=(8, 40), width=64)
    frozen_front = True
    whiteners: Tensor
    mean: Tensor
    gain: Tensor

    def __init__(
        self,
        layout: Layout,
        *,
        bands: Sequence[tuple[float, float]] | None = None,
        span: float = 1.0,
        shrinkage: float = 0.5,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.sfreq = sfreq = layout.rate("The tangent encoder")
        if not 0 < shrinkage < 1:
            raise ValueError(f"shrinkage must lie between 0 and 1, got {shrinkage!r}.")
        if bands is None:
            top = 0.45 * sfreq
            bands = [(low, min(high, top)) for low, high in _BANDS if low < top]
        self.bands, self.shrinkage = check_bands(bands, sfreq), shrinkage
        self.require_times(layout, 8)
        self.n_spans = max(1, round(layout.n_times / layout.samples(span, "span")))
        n_blocks, size = self.n_spans * len(self.bands), layout.n_channels
        self.feature_shape = (n_blocks, size * (size + 1) // 2)
        self.register_buffer("whiteners", torch.zeros(n_blocks, size, size))
        self.register_buffer("mean", torch.zeros(self.feature_shape))
        self.register_buffer("gain", torch.ones(n_blocks, 1))
        self.backbone = Dropout(dropout)

    def prepare(self, batches: Iterable[dict[str, Tensor]]) -> None:
        """Find the reference points, from trials spread over the training set."""
        from pyriemann.geometry.base import invsqrtm
        from pyriemann.geometry.mean import mean_logeuclid

        sample = torch.cat([self._covariances(batch["x"][::4]) for batch in batches])
        sample = sample[:: -(-len(sample) // _MOST_REFERENCE_TRIALS)].double()
        self.whiteners.copy_(torch.stack([invsqrtm(mean_logeuclid(s)) for s in sample.unbind(1)]))

    def prepare_backbone(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Centre the features, and weight each block by its share of signal."""
        sums: dict[int, Any] = {}
        counts: dict[int, int] = {}
        squares = torch.zeros_like(self.gain[:, 0], dtype=torch.float64)
        for maps, y in batches:
            squares += maps.square().sum((0, 2))
            for label in y.unique().tolist():
                sums[label] = sums.get(label, 0) + maps[y == label].sum(0).double()
                counts[label] = counts.get(label, 0) + int((y == label).sum())
        n_trials, n_classes = sum(counts.values()), len(counts)
        self.mean.copy_(sum(sums.values()) / n_trials)
        total = (squares - n_trials * self.mean.double().square().sum(1)).clamp(min=1e-12)
        between = sum(counts[k] * (sums[k] / counts[k] - self.mean).square().sum(1) for k in sums)
        # Class means also differ by chance. A Wiener gain keeps the share that exceeds it.
        by_chance = total * (n_classes - 1) / (n_trials - 1)
        signal = (1 - by_chance / between).nan_to_num().clamp(min=0.02)
        gain = signal / signal.max() * (n_trials / total).sqrt()
        self.gain.copy_(gain[:, None])

    def run_front(self, x: Tensor, **context: Tensor) -> Tensor:
        """Return tangent vectors of shape (batch, spans × bands, channel pairs)."""
        logs = _Logm.apply(self.whiteners @ self._covariances(x) @ self.whiteners)
        rows, columns = torch.triu_indices(*logs.shape[2:], device=x.device)
        return logs[..., rows, columns] * torch.where(rows == columns, 1, 2**0.5)

    def run_backbone(self, maps: Tensor, **context: Tensor) -> Tensor:
        """Centre and weight the tangent vectors."""
        return self.backbone((maps - self.mean) * self.gain)

    def language_readout(self, text_width: int, width: int, center: bool) -> Readout:
        """Return the cosine readout."""
        return CosineReadout(*self.language_layers(), text_width, width, center=center)

    def _covariances(self, x: Tensor) -> Tensor:
        length = x.shape[2] // self.n_spans
        spans = x.unfold(2, length, length)[:, :, : self.n_spans].transpose(1, 2)
        covariances = band_covariances(spans, self.bands, self.sfreq).flatten(1, 2)
        power = covariances.diagonal(dim1=2, dim2=3).mean(2)[..., None, None] + 1e-12
        identity = torch.eye(x.shape[1], device=x.device)
        return (1 - self.shrinkage) * covariances + self.shrinkage * power * identity


class _Logm(torch.autograd.Function):
    """The matrix logarithm, with a gradient that stays finite where eigenvalues repeat."""

    @staticmethod
    def forward(ctx: Any, matrices: Tensor) -> Tensor:
        values, vectors = torch.linalg.eigh(matrices)
        values = values.clamp(min=1e-20)
        ctx.save_for_backward(values, vectors)
        return vectors * values.log().unsqueeze(-2) @ vectors.mT

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:  # type: ignore[override]
        values, vectors = ctx.saved_tensors
        a, b = values.unsqueeze(-1), values.unsqueeze(-2)
        slopes = torch.where((a - b).abs() < 1e-3 * a, 2 / (a + b), (a / b).log() / (a - b))
        return vectors @ (slopes * (vectors.mT @ grad @ vectors)) @ vectors.mT
