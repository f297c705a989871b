"""The passes over the trials that an encoder gets before it is trained."""

from __future__ import annotations

import torch
from torch import Tensor

from sklas._training.batches import Batch, Batches
from sklas._training.examples import Examples
from sklas._training.objectives import context_of
from sklas.nn.encoders.base import Encoder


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


def _maps(encoder: Encoder, batch: Batch) -> Tensor:
    return batch["maps"] if "maps" in batch else encoder.run_front(batch["x"], **context_of(batch))
