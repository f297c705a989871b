"""Attention and transformer blocks, shared by every encoder that has them."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sklas.nn.layers import Dropout


class Attention(nn.Module):
    """Multi-head attention.

    Parameters
    ----------
    width, n_heads : int
        Token width and number of heads.
    head_width : int, optional
        By default ``width // n_heads``.
    dropout : float, default=0
        Applied to the attention weights.
    scale : float, optional
        Factor on the scores; by default ``head_width ** -0.5``.
    norm_heads : bool, default=False
        Apply layer normalisation to each head's queries and keys.
    """

    def __init__(
        self,
        width: int,
        n_heads: int,
        *,
        head_width: int | None = None,
        dropout: float = 0.0,
        scale: float | None = None,
        norm_heads: bool = False,
    ) -> None:
        super().__init__()
        head_width = head_width or width // n_heads
        self.n_heads, self.scale = n_heads, scale or head_width**-0.5
        self.query = nn.Linear(width, n_heads * head_width)
        self.key = nn.Linear(width, n_heads * head_width)
        self.value = nn.Linear(width, n_heads * head_width)
        self.query_norm = nn.LayerNorm(head_width) if norm_heads else nn.Identity()
        self.key_norm = nn.LayerNorm(head_width) if norm_heads else nn.Identity()
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(n_heads * head_width, width)

    def forward(
        self, x: Tensor, source: Tensor | None = None, valid: Tensor | None = None
    ) -> Tensor:
        """Let `x` (batch, n, width) read `source` (batch, m, width) where `valid` (batch, m)."""
        source = x if source is None else source
        values = self._heads(self.value(source))
        dropout = self.dropout.p if self.training else 0.0
        # The fused CPU kernel has a slow backward pass, no dropout, and is slow on narrow heads.
        is_narrow = values.shape[3] < 8 and values.shape[2] >= 16
        if x.device.type == "cpu" and (torch.is_grad_enabled() or is_narrow):
            read = self.dropout(self.weights(x, source, valid)) @ values
        else:
            mask = None if valid is None else valid[:, None, None]
            read = F.scaled_dot_product_attention(
                *self._queries_and_keys(x, source), values, mask, dropout, scale=self.scale
            )
        return self.output(read.transpose(1, 2).flatten(2))

    def weights(self, x: Tensor, source: Tensor, valid: Tensor | None = None) -> Tensor:
        """Return the attention weights, of shape (batch, heads, n, m)."""
        queries, keys = self._queries_and_keys(x, source)
        scores = (queries * self.scale) @ keys.mT
        if valid is not None:
            scores = scores.masked_fill(~valid[:, None, None], -torch.inf)
        return scores.softmax(-1)

    def _queries_and_keys(self, x: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
        queries, keys = self._heads(self.query(x)), self._heads(self.key(source))
        return self.query_norm(queries), self.key_norm(keys)

    def _heads(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.n_heads, -1)).transpose(1, 2)


class Block(nn.Module):
    """Attention and an MLP, each on a residual branch, normalised before or after."""

    def __init__(
        self, attention: Attention, mlp: nn.Module, *, dropout: float = 0.0, norm_first: bool = True
    ) -> None:
        super().__init__()
        width = attention.output.out_features
        self.attention, self.mlp, self.norm_first = attention, mlp, norm_first
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, valid: Tensor | None = None) -> Tensor:
        """Map (batch, tokens, width) to the same shape, reading only `valid` (batch, tokens)."""
        if self.norm_first:
            x = x + self.dropout(self.attention(self.attention_norm(x), valid=valid))
            return x + self.dropout(self.mlp(self.mlp_norm(x)))
        x = self.attention_norm(x + self.dropout(self.attention(x, valid=valid)))
        return self.mlp_norm(x + self.dropout(self.mlp(x)))


def feed_forward(
    width: int, hidden: int, dropout: float, activation: type[nn.Module] = nn.GELU
) -> nn.Sequential:
    """Return a transformer's two-layer MLP."""
    return nn.Sequential(
        nn.Linear(width, hidden), activation(), Dropout(dropout), nn.Linear(hidden, width)
    )


def conformer_blocks(width: int, n_heads: int, depth: int, dropout: float) -> list[Block]:
    """Return EEG-Conformer's blocks, whose scores are scaled by the full width, not a head's."""
    return [
        Block(
            Attention(width, n_heads, dropout=dropout, scale=width**-0.5),
            feed_forward(width, 4 * width, dropout),
            dropout=dropout,
        )
        for _ in range(depth)
    ]


class SpeechTransformer(nn.Module):
    """Du-IN's backbone: a sine-cosine position code, then post-norm blocks with wide heads."""

    def __init__(self, width: int, depth: int, dropout: float) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for level in range(1, depth + 1):
            attention = Attention(width, 8, head_width=64, dropout=dropout, norm_heads=True)
            mlp = feed_forward(width, 2 * width, dropout, nn.ReLU)
            self.blocks.append(Block(attention, mlp, norm_first=False))
            for layer in self.blocks[-1].modules():
                if isinstance(layer, nn.Linear):
                    std = 0.02 / (2 * level) ** 0.5
                    nn.init.trunc_normal_(layer.weight, std=std)
                    nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor) -> Tensor:
        """Map (batch, tokens, width) to the same shape."""
        n_tokens, width = x.shape[1:]
        rates = 10_000 ** (-torch.arange(0, width, 2, device=x.device) / width)
        angles = torch.arange(n_tokens, device=x.device)[:, None] * rates
        return self.blocks(x + torch.stack([angles.sin(), angles.cos()], 2).flatten(1))
