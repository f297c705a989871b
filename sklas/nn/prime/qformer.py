"""The Q-Former: a few learned queries read the tokens, steered by a condition."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sklas.nn.prime.sizes import MAX_TOKENS, Size
from sklas.nn.transformer import Attention, feed_forward

_START_SHARPNESS = 3.0


class LayerState(NamedTuple):
    """One layer's queries (batch, queries, width): as they read the tokens, and at its end."""

    reading: Tensor
    output: Tensor


class QFormer(nn.Module):
    """Queries with layer-wise modulation, ``(1 + γ(c)) · LayerNorm(q) + β(c)``, after each step.

    The condition is ``c = instruction + α · dataset vector``. The maps from c start at zero, so an
    untrained model ignores it.

    Parameters
    ----------
    size : Size
    text_width : int
        Width of an instruction's embedding.
    n_datasets : int
        The datasets that get a vector. They are numbered from 1; 0 is an unknown one, with zeros.
    """

    def __init__(self, size: Size, text_width: int, n_datasets: int) -> None:
        super().__init__()
        self.queries = nn.Parameter(torch.randn(size.n_queries, size.width) / size.width**0.5)
        self.positions = nn.Parameter(torch.randn(MAX_TOKENS, size.width))
        self.dataset_vectors = nn.Parameter(torch.zeros(n_datasets, text_width))
        self.dataset_gain = nn.Parameter(torch.ones(()))
        self.layers = nn.ModuleList(_Layer(size, text_width) for _ in range(size.query_depth))
        self.norm = nn.LayerNorm(size.width)

    def states(
        self, tokens: Tensor, valid: Tensor | None, context: dict[str, Tensor]
    ) -> Iterator[LayerState]:
        """Yield the state of each layer.

        `context` has ``instruction`` (batch, text_width), ``dataset`` (batch,), and ``modulation``
        (batch, 2), the factors on γ and β.
        """
        vectors = nn.functional.pad(self.dataset_vectors, (0, 0, 1, 0))
        dataset = nn.functional.embedding(context["dataset"], vectors)
        condition = context["instruction"] + self.dataset_gain * dataset
        tokens = self._placed(tokens)
        queries = self.queries.expand(len(tokens), -1, -1)
        for layer in self.layers:
            state = layer(queries, tokens, valid, condition, context["modulation"])
            queries = state.output
            yield state

    def attention(self, tokens: Tensor, valid: Tensor | None, context: dict[str, Tensor]) -> Tensor:
        """Return cross-attention weights of shape (batch, layers, heads, queries, tokens)."""
        layers: Any = self.layers
        pairs = zip(layers, self.states(tokens, valid, context), strict=True)
        placed = self._placed(tokens)
        return torch.stack(
            [layer.reader.weights(s.reading, placed, valid) for layer, s in pairs], 1
        )

    def features(self, last: LayerState) -> Tensor:
        """Return the last layer's queries, normalised and flattened: (batch, queries × width)."""
        return self.norm(last.output).flatten(1)

    def _placed(self, tokens: Tensor) -> Tensor:
        return tokens + self.positions[: tokens.shape[1]]


class _Layer(nn.Module):
    def __init__(self, size: Size, text_width: int) -> None:
        super().__init__()
        self.mixer = Attention(size.width, size.n_heads)
        self.reader = Attention(size.width, size.n_heads)
        self.mlp = feed_forward(size.width, 4 * size.width, 0.0)
        self.norms = nn.ModuleList(nn.LayerNorm(size.width) for _ in range(3))
        self.generator = nn.Linear(text_width, 6 * size.width)
        nn.init.zeros_(self.generator.weight)
        nn.init.zeros_(self.generator.bias)
        # Even attention averages an evoked wave to nothing, and then gets no gradient from it.
        # Larger weights start each head of each query on a few times of its own.
        with torch.no_grad():
            self.reader.query.weight *= _START_SHARPNESS
            self.reader.key.weight *= _START_SHARPNESS

    def forward(
        self,
        queries: Tensor,
        tokens: Tensor,
        valid: Tensor | None,
        condition: Tensor,
        gates: Tensor,
    ) -> LayerState:
        pairs = self.generator(condition).view(len(queries), 2, 3, 1, -1)
        gammas, betas = (pairs * gates[:, :, None, None, None]).unbind(1)

        def modulate(step: int, x: Tensor) -> Tensor:
            return torch.addcmul(betas[:, step], 1 + gammas[:, step], self.norms[step](x))

        reading = modulate(0, queries + self.mixer(queries))
        queries = modulate(1, reading + self.reader(reading, tokens, valid))
        return LayerState(reading, modulate(2, queries + self.mlp(queries)))
