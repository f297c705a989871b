"""Contrastive losses over a batch's pairs, and the lowest values that they can reach.

``pairs[i, j]`` is the logit of trial i against the sentence of trial j, so columns repeat when a
class repeats.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

CONTRASTIVE_LOSSES = ("infonce", "neural_to_text", "text_to_neural", "siglip", "class_siglip")


def contrastive_loss(name: str, pairs: Tensor, y: Tensor) -> Tensor:
    """Return one of the losses of Language as Supervision.

    Parameters
    ----------
    name : {"infonce", "neural_to_text", "text_to_neural", "siglip", "class_siglip"}
        InfoNCE in both directions or one; SigLIP with only the diagonal positive, or with every
        pair of one class positive.
    pairs : Tensor of shape (batch, batch)
        Logits. For SigLIP they include the bias.
    y : Tensor of shape (batch,)
        Class numbers.
    """
    _check(name)
    own = torch.arange(len(pairs), device=pairs.device)
    if name.endswith("siglip"):
        identity = y if name == "class_siglip" else own
        positive = identity[:, None] == identity
        return F.softplus(torch.where(positive, -pairs, pairs)).sum() / len(pairs)
    if name == "infonce":
        return (F.cross_entropy(pairs, own) + F.cross_entropy(pairs.T, own)) / 2
    return F.cross_entropy(pairs if name == "neural_to_text" else pairs.T, own)


def lower_bound(name: str, y: Tensor) -> Tensor:
    """Return the lowest value that a loss can reach on a batch with class numbers `y`.

    With m trials in a class, it is ``log m`` for InfoNCE, ``m log m - (m - 1) log(m - 1)`` for
    diagonal SigLIP and 0 for class-aware SigLIP, averaged over the trials. It holds when each class
    has one sentence.
    """
    _check(name)
    m = (y[:, None] == y).sum(1).float()
    if name == "class_siglip":
        return m.new_zeros(())
    return (torch.xlogy(m, m) - torch.xlogy(m - 1, m - 1) if name == "siglip" else m.log()).mean()


def _check(name: str) -> None:
    if name not in CONTRASTIVE_LOSSES:
        raise ValueError(f"The loss must be one of {CONTRASTIVE_LOSSES}, got {name!r}.")
