"""From 65 channels at 200 Hz to a token for each half second."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sklas._data.montage import TEMPLATE
from sklas.nn.convolution import TemporalSpatialConv
from sklas.nn.layers import Dropout
from sklas.nn.prime.sizes import MAX_TOKENS, TOKEN_SAMPLES, Size
from sklas.nn.transformer import Attention, Block, feed_forward


class TokenEncoder(nn.Module):
    """The tokenizer and the transformer: the part of EEG-PRIME that is pretrained."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        pool = [_Moments()] if size.log_power else [nn.GELU(), nn.MaxPool2d((1, 10))]
        n_pooled, dropout = (5, 0.25) if size.log_power else (10, 0.5)
        stem = TemporalSpatialConv(len(TEMPLATE), size.n_maps, 40, padding=20)
        self.tokenizer = nn.Sequential(stem, *pool, nn.Flatten(), Dropout(dropout))
        self.input_map = nn.Linear(n_pooled * size.n_maps, size.width)
        self.positions = nn.Parameter(size.position_sd * torch.randn(MAX_TOKENS, size.width))
        self.blocks = nn.ModuleList(
            Block(
                Attention(size.width, size.n_heads, dropout=0.1),
                feed_forward(size.width, 4 * size.width, 0.1),
                dropout=0.1,
            )
            for _ in range(size.depth)
        )
        self.norm = nn.LayerNorm(size.width)

    def forward(self, x: Tensor, length: Tensor | None = None) -> Tensor:
        """Map (batch, 65, times) to (batch, tokens, width). Padding starts at `length`."""
        windows = split_into_tokens(x)
        valid = valid_tokens(length, windows.shape[1])
        return self.contextualise(self.embed(windows, valid), valid)

    def embed(self, windows: Tensor, valid: Tensor | None) -> Tensor:
        """Map (batch, tokens, 65, 100) to (batch, tokens, width), each window by itself."""
        if valid is None:
            tokens = self.input_map(self.tokenizer(windows.flatten(0, 1)))
            return tokens.unflatten(0, windows.shape[:2])
        # Padding stays out of the batch norm's statistics.
        tokens = self.input_map(self.tokenizer(windows[valid]))
        return tokens.new_zeros(*valid.shape, tokens.shape[1]).index_put((valid,), tokens)

    def contextualise(self, tokens: Tensor, valid: Tensor | None) -> Tensor:
        """Add positions and run the transformer, keeping the shape (batch, tokens, width)."""
        tokens = tokens + self.positions[: tokens.shape[1]]
        for block in self.blocks:
            tokens = block(tokens, valid)
        return self.norm(tokens)


class _Moments(nn.Module):
    """Four means and one log variance for each map of a token."""

    def forward(self, maps: Tensor) -> Tensor:
        variance = (maps - maps.mean(3, keepdim=True)).square().mean(3, keepdim=True)
        return torch.cat([F.avg_pool2d(maps, (1, 25)), (variance + 1e-2).log()], 3)


def split_into_tokens(x: Tensor) -> Tensor:
    """Map (batch, channels, times) to (batch, tokens, channels, 100), zero-padding the last."""
    if missing := -x.shape[2] % TOKEN_SAMPLES:
        x = F.pad(x, (0, missing))
    return x.unflatten(2, (-1, TOKEN_SAMPLES)).transpose(1, 2)


def valid_tokens(length: Tensor | None, n_tokens: int) -> Tensor | None:
    """Mark the tokens (batch, n_tokens) that hold signal, given lengths (batch,) in samples."""
    if length is None:
        return None
    return torch.arange(n_tokens, device=length.device) * TOKEN_SAMPLES < length[:, None]
