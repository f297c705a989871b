"""The contract that every fitted network offers."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from sklas.nn.encoders.base import Encoder
from sklas.nn.readouts import Readout


class Network(nn.Module):
    """An encoder and a readout: encode trials, encode candidates, score one against the other.

    Parameters
    ----------
    encoder : Encoder
        From signal to features.
    readout : Readout
        From features and candidates to scores.
    """

    def __init__(self, encoder: Encoder, readout: Readout) -> None:
        super().__init__()
        self.encoder, self.readout = encoder, readout

    def encode_trials(self, x: Tensor, **context: Tensor) -> Any:
        """Encode standardised windows of shape (batch, channels, times).

        `context` holds one value for each window: ``onset``, the seconds from the stimulus to its
        first sample, and whatever else the estimator adds, such as ``subject``.
        """
        return self.readout.encode_features(self.encoder(x, **context))

    def encode_candidates(self, candidates: Any) -> Any:
        """Encode :class:`Descriptions`, or class numbers for a :class:`ClassReadout`."""
        return self.readout.encode_candidates(candidates)

    def score(self, trials: Any, candidates: Any) -> Tensor:
        """Score encoded trials against encoded candidates: (n_trials, n_candidates)."""
        return self.readout.score(trials, candidates)

    def embed(self, trials: Any) -> Tensor:
        """Return encoded trials as vectors, of shape (n_trials, width)."""
        return self.readout.embed(trials)

    def forward(self, x: Tensor, candidates: Any, **context: Tensor) -> Tensor:
        """Return logits of shape (batch, n_candidates)."""
        return self.score(self.encode_trials(x, **context), self.encode_candidates(candidates))
