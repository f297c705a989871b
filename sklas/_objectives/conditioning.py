"""Stage 2 of EEG-PRIME: prototypes, query diversity and the subject adversary."""

from __future__ import annotations

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sklas._objectives.headsets import RandomHeadset
from sklas._training.batches import Batch
from sklas._training.objectives import Classification, context_of
from sklas.nn.layers import Dropout
from sklas.nn.network import Network
from sklas.nn.readouts import Descriptions

REVERSAL = 0.03
_RAMP_EPOCHS = 8
_CONDITION_RATE = 0.03
_DROP_CONDITION = 0.1


class ConditionedPrototypes(Classification):
    """Cross-entropy against text prototypes, with a diversity term and an adversary.

    Batches hold ``task``, their dataset's row in the tables below, and ``subject``, -1 if unknown.

    Parameters
    ----------
    network : Network
        With a ``PrimeEncoder``.
    descriptions : Descriptions
        The union of the labels.
    instructions : Tensor of shape (n_datasets, 3, text_width)
        Each dataset's default, generic and specific instruction.
    own_classes : Tensor of shape (n_datasets, n_classes)
        The labels that compete in validation.
    headset : RandomHeadset
        The augmentation.
    n_subjects : int
        How many subjects the adversary tells apart.
    diversity_weight, adversary_weight : float
        Weights of the two terms.
    transformer_rate : float
        The multiple of the learning rate for the token transformer.
    all_labels : bool
        Whether the labels of other datasets compete in the loss too.
    """

    max_grad_norm = 1.0
    instructions: Tensor
    own_classes: Tensor

    def __init__(
        self,
        network: Network,
        descriptions: Descriptions,
        instructions: Tensor,
        own_classes: Tensor,
        headset: RandomHeadset,
        *,
        n_subjects: int,
        diversity_weight: float,
        adversary_weight: float,
        transformer_rate: float,
        all_labels: bool,
    ) -> None:
        super().__init__(network, descriptions)
        self.register_buffer("instructions", instructions, persistent=False)
        self.register_buffer("own_classes", own_classes, persistent=False)
        self.headset, self.transformer_rate = headset, transformer_rate
        self.all_labels = all_labels
        self.diversity_weight, self.adversary_weight = diversity_weight, adversary_weight
        width = instructions.shape[2]
        self.adversary = None
        if adversary_weight and n_subjects > 1:
            hidden = nn.Linear(width, width), nn.GELU(), Dropout(0.1)
            self.adversary = nn.Sequential(*hidden, nn.Linear(width, n_subjects))

    def train(self, mode: bool = True) -> Self:
        """Set the mode. A frozen encoder stays in evaluation mode."""
        super().train(mode)
        if self.network.encoder.frozen_front:
            self.network.encoder.front.eval()
        return self

    def rate_factor(self, parameter_name: str) -> float:
        """Slow down the condition, and if asked the token transformer."""
        if "generator" in parameter_name or "dataset_" in parameter_name:
            # Each has hundreds of inputs. At the full rate, γ and β soon drown the signal, and
            # the model tells datasets apart instead of classes.
            return _CONDITION_RATE
        is_transformer = ".front." in parameter_name and "tokenizer" not in parameter_name
        return self.transformer_rate if is_transformer else 1.0

    def scores(self, batch: Batch, candidates: Any) -> Tensor:
        """Score as in prediction: by the specific instruction, among the dataset's own labels."""
        instructed = batch | {"instruction": self.instructions[batch["task"], 2]}
        scores = super().scores(instructed, candidates)
        return scores.masked_fill(~self.own_classes[batch["task"]], -torch.inf)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Return the total loss and its parts."""
        encoder: Any = self.network.encoder
        context = context_of(batch) | self._drawn_condition(batch)
        tokens = batch.get("maps")
        if tokens is None:
            tokens = encoder.run_front(self.headset(batch["x"], batch.get("length")), **context)
        states = encoder.states(tokens, **context)
        z = self.network.readout.encode_features(encoder.backbone.features(states[-1]))
        scores = self.network.score(z, self.network.encode_candidates(self.candidates()))
        if not self.all_labels:
            scores = scores.masked_fill(~self.own_classes[batch["task"]], -torch.inf)
        parts = {
            "classes": F.cross_entropy(scores, batch["y"]),
            "diversity": query_overlap(torch.stack([state.output for state in states])),
        }
        loss = parts["classes"] + self.diversity_weight * parts["diversity"]
        if self.adversary is not None:
            guesses, subject = self.adversary(reverse_gradient(z, REVERSAL)), batch["subject"]
            total = F.cross_entropy(guesses, subject, ignore_index=-1, reduction="sum")
            parts["subjects"] = total / (subject >= 0).sum().clamp(min=1)
            ramp = min(1, self.epoch / _RAMP_EPOCHS)
            loss = loss + ramp * self.adversary_weight * parts["subjects"]
        return parts | {"loss": loss}

    def _drawn_condition(self, batch: Batch) -> dict[str, Tensor]:
        """Sometimes withhold the instruction or the dataset, so that their absence is learned."""
        task = batch["task"]
        wording, default, unknown = torch.rand(3, len(task), device=task.device)
        kind = torch.where(default < _DROP_CONDITION, 0, 1 + (wording < 0.5))
        dataset = batch["dataset"] * (unknown >= _DROP_CONDITION)
        return {"instruction": self.instructions[task, kind], "dataset": dataset}


def reverse_gradient(x: Tensor, strength: float) -> Tensor:
    """Return `x`, with a gradient multiplied by ``-strength``."""
    return x.detach() - strength * (x - x.detach())


def query_overlap(queries: Tensor) -> Tensor:
    """Return the mean squared cosine between different queries of (..., n_queries, width)."""
    unit, count = F.normalize(queries, dim=-1), queries.shape[-2]
    return ((unit @ unit.mT).square().sum((-2, -1)).mean() - count) / (count * (count - 1))
