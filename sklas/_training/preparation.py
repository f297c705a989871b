"""The passes over the trials that an encoder gets before and after it is trained."""

from __future__ import annotations

from itertools import islice

import torch
from torch import Tensor

from sklas._training.batches import Batch, Batches
from sklas._training.examples import Examples
from sklas._training.objectives import batch_norms, context_of
from sklas.nn.encoders.base import Encoder

_SETTLING_BATCHES = 8


@torch.no_grad()
def prepare_front(encoder: Encoder, batches: Batches) -> None:
    """Let the encoder read what gradients cannot teach it."""
    encoder.eval().prepare(batches)


@torch.no_grad()
def prepare_backbone(encoder: Encoder, batches: Batches) -> None:
    """Let the encoder read the output of its front end, with the labels."""
    encoder.eval().prepare_backbone((_maps(encoder, batch), batch["y"]) for batch in batches)


@torch.no_grad()
def behind_front(encoder: Encoder, everything: Batches) -> Examples:
    """Run a frozen front end once, and return examples that hold its output."""
    maps = [_maps(encoder.eval(), batch) for batch in everything]
    return everything.examples.with_maps(torch.cat(maps))


@torch.no_grad()
def settle_norms(encoder: Encoder, batches: Batches, seed: int) -> None:
    """Measure the backbone's batch statistics as ``predict`` meets them: dropout widens them."""
    momenta = {norm: norm.momentum for norm in batch_norms(encoder.eval().backbone)}
    for count, batch in enumerate(islice(batches.shuffled(seed), _SETTLING_BATCHES), 1):
        for norm in momenta:
            norm.train().momentum = 1 / count
        encoder.run_backbone(_maps(encoder, batch), **context_of(batch))
    for norm, momentum in momenta.items():
        norm.eval().momentum = momentum


def _maps(encoder: Encoder, batch: Batch) -> Tensor:
    return batch["maps"] if "maps" in batch else encoder.run_front(batch["x"], **context_of(batch))
