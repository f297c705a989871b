"""Covariances in tangent space (Barachant et al. 2012), band by band and second by second."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sklas._data.block import Layout
from sklas._signal.csp import band_covariances
from sklas._signal.filterbank import check_bands
from sklas._signal.ridge import ridge_weights
from sklas.nn.encoders.base import Encoder, Recipe

_BANDS = ((1.0, 8.0), (8.0, 30.0), (8.0, 13.0))
_MOST_REFERENCE_TRIALS, _MOST_RIDGE_TRIALS = 64, 6000
_WIDTH, _NOISE = 64, 0.25


class Tangent(Encoder):
    """A Riemannian encoder for rhythms, fitted in closed form.

    Each band and span of time gives a covariance, mapped to the tangent space at the
    log-Euclidean mean of the training trials. Each such block of features is weighted by how well
    its classes separate in training, so that the many blocks without signal add little noise. A
    ridge regression reduces the blocks to 64 features: with few trials it beats gradient descent.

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
    penalty : float, default=3.0
        The ridge penalty, in units of a trial's mean squared length.
    """

    recipe = Recipe(learning_rate=1e-2, steps=300, epochs=(8, 40), width=64)
    frozen_front = True
    whiteners: Tensor
    mean: Tensor
    weights: Tensor

    def __init__(
        self,
        layout: Layout,
        *,
        bands: Sequence[tuple[float, float]] | None = None,
        span: float = 1.0,
        shrinkage: float = 0.5,
        penalty: float = 3.0,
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
        n_pairs = size * (size + 1) // 2
        self.feature_shape, self.penalty = (_WIDTH,), penalty
        self.register_buffer("whiteners", torch.zeros(n_blocks, size, size))
        self.register_buffer("mean", torch.zeros(n_blocks, n_pairs))
        self.register_buffer("weights", torch.zeros(n_blocks * n_pairs, _WIDTH))

    def prepare(self, batches: Iterable[dict[str, Tensor]]) -> None:
        """Find the reference points, from trials spread over the training set."""
        from pyriemann.geometry.base import invsqrtm
        from pyriemann.geometry.mean import mean_logeuclid

        x, _ = _even_sample(((batch["x"], batch["y"]) for batch in batches), _MOST_REFERENCE_TRIALS)
        sample = self._covariances(x).double()
        self.whiteners.copy_(torch.stack([invsqrtm(mean_logeuclid(s)) for s in sample.unbind(1)]))

    def prepare_backbone(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Weight the blocks, and fit the ridge regression."""
        maps, y = _even_sample(batches, _MOST_RIDGE_TRIALS)
        self.mean.copy_(maps.mean(0))
        members = F.one_hot(y).to(maps)
        gain = _block_gains(maps.sub_(self.mean), members)[:, None]
        features = maps.mul_(gain).flatten(1)
        # Each class has a fixed point in the output, so its size need not know how many there are.
        generator = torch.Generator().manual_seed(0)
        points = F.normalize(torch.randn(members.shape[1], _WIDTH, generator=generator)).to(maps)
        weights = ridge_weights(features, members, self.penalty) @ points
        self.weights.copy_((weights.view(*self.mean.shape, -1) * gain[..., None]).flatten(0, 1))

    def run_front(self, x: Tensor, **context: Tensor) -> Tensor:
        """Return tangent vectors of shape (batch, spans × bands, channel pairs)."""
        logs = _Logm.apply(self.whiteners @ self._covariances(x) @ self.whiteners)
        rows, columns = torch.triu_indices(*logs.shape[2:], device=x.device)
        return logs[..., rows, columns] * torch.where(rows == columns, 1, 2**0.5)

    def run_backbone(self, maps: Tensor, **context: Tensor) -> Tensor:
        """Return the regression's output, of shape (batch, 64)."""
        output = (maps - self.mean).flatten(1) @ self.weights
        # The regression has seen the training trials. Noise keeps the readout from trusting it.
        return output + _NOISE * torch.randn_like(output) if self.training else output

    def language_layers(self) -> tuple[nn.Module, int]:
        """Append a constant, without which a cosine would ignore the strength of the evidence."""
        return nn.ConstantPad1d((0, 1), 1.0), _WIDTH + 1

    def _covariances(self, x: Tensor) -> Tensor:
        length = x.shape[2] // self.n_spans
        spans = x.unfold(2, length, length)[:, :, : self.n_spans].transpose(1, 2)
        covariances = band_covariances(spans, self.bands, self.sfreq).flatten(1, 2)
        power = covariances.diagonal(dim1=2, dim2=3).mean(2)[..., None, None] + 1e-12
        identity = torch.eye(x.shape[1], device=x.device)
        return (1 - self.shrinkage) * covariances + self.shrinkage * power * identity


def _even_sample(batches: Iterable[tuple[Tensor, Tensor]], most: int) -> tuple[Tensor, Tensor]:
    """Join batches, thinning them at random whenever they hold more than `most` trials."""
    kept: list[tuple[Tensor, Tensor]] = []
    share, generator = 1.0, torch.Generator().manual_seed(0)

    def thinned(maps: Tensor, y: Tensor, share: float) -> tuple[Tensor, Tensor]:
        chosen = torch.rand(len(y), generator=generator) < share
        return maps[chosen], y[chosen]

    for maps, y in batches:
        kept.append(thinned(maps, y, share))
        if sum(len(y) for _, y in kept) > most:
            kept, share = [thinned(*pair, 0.75) for pair in kept], 0.75 * share
    return torch.cat([maps for maps, _ in kept]), torch.cat([y for _, y in kept])


def _block_gains(maps: Tensor, members: Tensor) -> Tensor:
    """Scale centred blocks (trials, blocks, pairs) alike, then by their share of class signal."""
    total = torch.linalg.vector_norm(maps, dim=(0, 2)).square().clamp(min=1e-12)
    sums = (members / members.sum(0).clamp(min=1).sqrt()).T @ maps.flatten(1)
    between = sums.view(-1, *maps.shape[1:]).square().sum((0, 2))
    # Class means also differ by chance. A Wiener gain keeps the share that exceeds it.
    by_chance = total * (members.shape[1] - 1) / max(len(maps) - 1, 1)
    return (1 - by_chance / between).nan_to_num().clamp(min=0.02) / total.sqrt()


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
