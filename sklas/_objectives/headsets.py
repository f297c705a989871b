"""Making a batch look as if other headsets had recorded it."""

from __future__ import annotations

import functools
from collections.abc import Collection

import numpy as np
import torch
from torch import Tensor, nn

from sklas._data.montage import TEMPLATE, TEMPLATE_SFREQ, interpolation_matrix
from sklas._signal.scaling import restandardize

AUGMENTATIONS = ("montage", "band")
_N_MONTAGES = 48
# Caps are symmetric, and most hold some of these 10-20 sites.
_SITES = "Fp1 Fp2, F7 F8, F3 F4, T7 T8, C3 C4, P7 P8, P3 P4, O1 O2, Fz, Cz, Pz".split(", ")


class RandomHeadset(nn.Module):
    """Give half of a batch (batch, 65, times) fewer electrodes, and half a narrower pass band.

    Parameters
    ----------
    kinds : collection of {"montage", "band"}
        Which of the two to apply. The halves overlap by a quarter of the batch.
    """

    montages: Tensor | None

    def __init__(self, kinds: Collection[str]) -> None:
        super().__init__()
        self.narrows_band = "band" in kinds
        montages = _montages().clone() if "montage" in kinds else None
        self.register_buffer("montages", montages, persistent=False)

    def forward(self, x: Tensor, length: Tensor | None = None) -> Tensor:
        """Change `x`, whose trials are in random order, in place. Padding stays zero."""
        if not self.training or len(x) < 2:
            return x
        if self.montages is not None:
            part = x[: len(x) // 2]
            drawn = self.montages[torch.randint(_N_MONTAGES, (len(part),), device=x.device)]
            part.copy_(restandardize(drawn @ part))
        if self.narrows_band:
            part = x[::2]
            part.copy_(restandardize(_random_band_pass(part)))
        if length is None:
            return x
        padded = x * (torch.arange(x.shape[2], device=x.device) < length[:, None, None])
        return restandardize(padded) * (length[:, None, None] / x.shape[2]).sqrt()


def _random_band_pass(x: Tensor) -> Tensor:
    """Pass from a random edge in 1-9 Hz to one in 25-70 Hz, without shifting phase."""
    low, high = torch.rand(2, len(x), 1, 1, device=x.device)
    freqs = torch.fft.rfftfreq(x.shape[2], 1 / TEMPLATE_SFREQ, device=x.device)
    gain = 1 / (1 + ((1 + 8 * low) / freqs) ** 8 + (freqs / (25 + 45 * high)) ** 8)
    return torch.fft.irfft(torch.fft.rfft(x) * gain, x.shape[2])


@functools.cache
def _montages() -> Tensor:
    rng, matrices = np.random.default_rng(0), []
    for _ in range(_N_MONTAGES):
        sites = " ".join(rng.permutation(_SITES)[: rng.integers(2, len(_SITES) + 1)]).split()
        matrices.append(interpolation_matrix(tuple(sorted(map(TEMPLATE.index, sites)))))
    return torch.from_numpy(np.stack(matrices)).float()
