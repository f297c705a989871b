"""Stage 1 of EEG-PRIME: masked reconstruction."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from sklas._data.montage import TEMPLATE, TEMPLATE_SFREQ
from sklas._training.batches import Batch
from sklas._training.objectives import Objective
from sklas.nn.prime.sizes import TOKEN_SAMPLES, Size
from sklas.nn.prime.tokens import TokenEncoder, split_into_tokens, valid_tokens

_CUTOFF_WIDTH, _HIGHEST_CUTOFF = 6, 50


class Reconstruction(Objective):
    """Restore the signal of masked tokens, from input that also lacks a random 6 Hz band.

    Parameters
    ----------
    size : Size
    mask_ratio : float, default=0.5
        The chance that a token is masked. At least one in each trial is.
    masked_only : bool, default=True
        With False the error is averaged over all tokens, as in the authors' related code.
    """

    max_grad_norm = 1.0

    def __init__(self, size: Size, mask_ratio: float = 0.5, masked_only: bool = True) -> None:
        super().__init__()
        self.mask_ratio, self.masked_only = mask_ratio, masked_only
        self.encoder = TokenEncoder(size)
        self.mask_token = nn.Parameter(torch.zeros(size.width))
        to_samples = nn.Linear(20, TOKEN_SAMPLES)
        # Masked EEG is barely predictable. A decoder that starts with noise is silenced fastest
        # by an encoder that ignores its input, and later training cannot undo that.
        nn.init.zeros_(to_samples.weight)
        nn.init.zeros_(to_samples.bias)
        hidden = nn.Linear(size.width, 20 * len(TEMPLATE)), nn.GELU()
        self.decoder = nn.Sequential(*hidden, nn.Unflatten(2, (len(TEMPLATE), 20)), to_samples)
        self._deep = size.depth > 4

    def rate_factor(self, parameter_name: str) -> float:
        """Train a deep transformer ten times more slowly than the tokenizer, as the paper does."""
        return 0.1 if self._deep and "tokenizer" not in parameter_name else 1.0

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Return the mean squared error."""
        target = split_into_tokens(batch["x"])
        valid = valid_tokens(batch.get("length"), target.shape[1])
        masked = self.draw_mask(target, valid)
        tokens = self.encoder.embed(split_into_tokens(remove_random_band(batch["x"])), valid)
        tokens = torch.where(masked[..., None], self.mask_token, tokens)
        restored = self.decoder(self.encoder.contextualise(tokens, valid))
        errors = (restored - target).square().mean((2, 3))
        scored = masked if self.masked_only else torch.ones_like(masked) if valid is None else valid
        return {"loss": (errors * scored).sum() / scored.sum()}

    def draw_mask(self, windows: Tensor, valid: Tensor | None) -> Tensor:
        """Return which of the (batch, tokens) are masked."""
        chance = torch.rand(windows.shape[:2], device=windows.device)
        if valid is not None:
            chance = chance.where(valid, 2)
        return (chance < self.mask_ratio) | (chance == chance.amin(1, keepdim=True))


def remove_random_band(x: Tensor) -> Tensor:
    """Zero one band of (..., times) at 200 Hz, starting at a whole number from 1 to 50 Hz."""
    low = int(torch.randint(1, _HIGHEST_CUTOFF + 1, ()))
    freqs = torch.fft.rfftfreq(x.shape[-1], 1 / TEMPLATE_SFREQ, device=x.device)
    kept = (freqs < low) | (freqs >= low + _CUTOFF_WIDTH)
    return torch.fft.irfft(torch.fft.rfft(x) * kept, x.shape[-1])
