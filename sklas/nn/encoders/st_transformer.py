"""The spatial-temporal transformer of Song, Jia, Yang and Xie 2021."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from sklas._data.block import Layout
from sklas._signal.csp import csp_filters
from sklas.nn.convolution import as_maps, depthwise
from sklas.nn.encoders.base import Encoder, Recipe
from sklas.nn.layers import Dropout, Tokens
from sklas.nn.transformer import conformer_blocks

_LENGTH, _SLICE, _POOL = 51, 5, 30


class STTransformer(Encoder):
    """Attention between channels, then between slices of five samples.

    Parameters
    ----------
    layout : Layout
        The input.
    n_csp : int, optional
        Start with this many one-versus-rest CSP filters in all; the original has four for each
        class. By default the channels are read as they are.
    dropout : float, default=0.5
        In the transformer.
    """

    recipe = Recipe(batch_size=50)
    filters: Tensor | None

    def __init__(self, layout: Layout, *, n_csp: int | None = None, dropout: float = 0.5) -> None:
        super().__init__()
        self.require_times(layout, _LENGTH + _SLICE - 1)
        n_rows = n_csp or layout.n_channels
        self.register_buffer("filters", torch.zeros(n_csp, layout.n_channels) if n_csp else None)
        self.norm = nn.LayerNorm(layout.n_times)
        self.query, self.key, self.output = (
            nn.Sequential(nn.Linear(n_rows, n_rows), nn.LayerNorm(n_rows), Dropout(p))
            for p in (0.3, 0.3, 1 - 0.7 * 0.5)  # The output has dropouts of 0.3 and 0.5 in a row.
        )
        self.temporal = nn.Conv1d(1, 2, _LENGTH)
        self.temporal_norm = nn.BatchNorm2d(2)
        self.slices = nn.Conv2d(2 * n_rows, 10, (1, _SLICE), (1, _SLICE))
        self.backbone = nn.Sequential(Tokens(), *conformer_blocks(10, 5, 3, dropout))
        self.final_norm = nn.LayerNorm(10)
        self.feature_shape = (10,)

    def prepare(self, batches: Iterable[dict[str, Tensor]]) -> None:
        """Fit the CSP filters, if there are any."""
        if self.filters is None:
            return
        pairs = [(batch["x"] @ batch["x"].mT, batch["y"]) for batch in batches]
        covariances, y = (torch.cat(each) for each in zip(*pairs, strict=True))
        by_class = csp_filters(covariances.double()[:, None], y, y.unique())[:, 0]
        strongest_first = by_class.flip(1).transpose(0, 1).flatten(0, 1)
        if len(strongest_first) < len(self.filters):
            raise ValueError(
                f"n_csp can be at most {len(strongest_first)} here, got {len(self.filters)}."
            )
        self.filters.copy_(nn.functional.normalize(strongest_first[: len(self.filters)]))

    def run_front(self, x: Tensor, **context: Tensor) -> Tensor:
        """Return slices of shape (batch, 10, 1, n_slices)."""
        if self.filters is not None:
            x = self.filters @ x
        samples = self.norm(x).mT.contiguous()
        queries, keys = (
            layers(samples).unfold(1, _POOL, _POOL).mean(-1) for layers in (self.query, self.key)
        )
        weights = (queries.mT @ keys / queries.shape[1] ** 0.5).softmax(-1)
        x = x.mT + self.output(samples @ weights.mT)

        n_rows = x.shape[2]
        kernels = self.temporal.weight[:, 0].repeat_interleave(n_rows, 0)
        bias = self.temporal.bias.repeat_interleave(n_rows)  # type: ignore[union-attr]
        maps = depthwise(as_maps(x.repeat(1, 1, 2).mT), kernels, bias)
        maps = maps[..., _LENGTH // 2 : -(_LENGTH // 2)].reshape(len(x), 2, n_rows, -1)
        maps = nn.functional.leaky_relu(self.temporal_norm(maps.contiguous()), 0.2)
        return self.slices(maps.reshape(len(x), 2 * n_rows, 1, -1))

    def run_backbone(self, maps: Tensor, **context: Tensor) -> Tensor:
        """Return the normalised mean token, of shape (batch, 10)."""
        return self.final_norm(self.backbone(maps).mean(1))
