"""Heads that train a copy of the model, and so still take any candidates."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from sklas._constraints import COUNT, NON_NEGATIVE, POSITIVE
from sklas._data.trials import Trials
from sklas._training.batches import Batches
from sklas._training.descent import descend
from sklas._training.examples import Examples
from sklas._training.loop import Run, train
from sklas._training.objectives import Classification, batch_norms
from sklas._training.runtime import draw_seed, seeded
from sklas.adaptation._base import Head, frozen_features

_STEPS, _BATCH_SIZE = 100, 48


class ProLIP(Head):
    """Tune the projection of the trial side, tied to where it started.

    It minimises the cross-entropy plus ``penalty · ‖W_n − W_n⁰‖²`` on frozen features, and needs a
    model that scores by a dot product.

    Parameters
    ----------
    estimator : fitted LaSClassifier or PrimeDecoder, or path
        The model. It survives ``clone`` and is never changed.
    penalty : float, optional
        By default one over the number of windows in a class.
    steps : int, default=100
        Full-batch steps of Adam.
    learning_rate : float, default=3e-3
    prompts : mapping, optional
        Descriptions to add to the model's, before or after fitting.
    candidates : list, optional
        The labels that compete; by default the model's and those in ``y``.
    decision_time : float, optional
        Seconds of each trial that are read at predict; by default the model's.
    device : str or torch.device, default="auto"
        By default the model's.

    References
    ----------
    Fahes et al., "Fine-tuning CLIP's last visual projector: a few-shot cornucopia", 2024.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Head._parameter_constraints,
        "penalty": [NON_NEGATIVE, None],
        "steps": [COUNT],
        "learning_rate": [POSITIVE],
    }
    _tunes_text: ClassVar[bool] = False

    def __init__(
        self,
        estimator: Any = None,
        *,
        penalty: float | None = None,
        steps: int = 100,
        learning_rate: float = 3e-3,
        prompts: Mapping[Any, Any] | None = None,
        candidates: Any = None,
        decision_time: float | None = None,
        device: str | torch.device = "auto",
    ) -> None:
        self.estimator = estimator
        self.penalty = penalty
        self.steps = steps
        self.learning_rate = learning_rate
        self.prompts = prompts
        self.candidates = candidates
        self.decision_time = decision_time
        self.device = device

    def _adapt(self, model: Any, trials: Trials, y: NDArray[np.intp], names: list[Any]) -> None:
        self._cosine_readout(model)
        self.model_.module_ = model.module_ = module = copy.deepcopy(model._ready_module())
        readout, descriptions = self._cosine_readout(model), model._candidates(names)
        features, trial = frozen_features(
            model, trials, lambda x, **context: readout.pool(module.encoder(x, **context))
        )
        features = features.to(readout.log_scale)
        targets = torch.from_numpy(y[trial]).to(features.device)
        penalty = len(names) / len(trial) if self.penalty is None else self.penalty
        tied = [readout.trial_projection.weight]
        tied += readout.text_projection.parameters() if self._tunes_text else []
        tuned = [*tied, readout.log_scale] if self._tunes_text else tied
        starts = [weight.detach().clone() for weight in tied]
        was_trainable = [weight.requires_grad for weight in readout.parameters()]
        for weight in readout.parameters():
            weight.requires_grad_(any(weight is each for each in tuned))

        def loss() -> Tensor:
            embeddings = F.normalize(readout.trial_projection(features))
            logits = readout.score(embeddings, readout.encode_candidates(descriptions))
            moved = sum(
                F.mse_loss(*pair, reduction="sum") for pair in zip(tied, starts, strict=True)
            )
            return F.cross_entropy(logits, targets) + penalty * moved

        descend(torch.optim.Adam(tuned, self.learning_rate, eps=1e-4, fused=True), loss, self.steps)
        for weight, flag in zip(readout.parameters(), was_trainable, strict=True):
            weight.requires_grad_(flag)
        self.temperatures_ = {}


class DualProLIP(ProLIP):
    """:class:`ProLIP` on the projections of both sides, with a free scale.

    This is our reading of the LaS paper's DTS-ProLIP, which has no public definition. The
    parameters are those of :class:`ProLIP`.
    """

    _tunes_text = True


class FineTune(Head):
    """Train a copy of the whole network on the calibration trials.

    Batch statistics stay frozen. The paper trains a new linear head; here the model's own readout
    is kept, so one trial of each class is enough, and new candidates still work.

    Parameters
    ----------
    estimator : fitted network estimator, or path
        The model. It survives ``clone`` and is never changed.
    max_epochs : int, optional
        By default enough for about 100 steps, and at least 12.
    learning_rate : float, optional
        By default half the rate that the encoder trains at.
    prompts, candidates, decision_time, device
        As for :class:`ProLIP`.
    random_state : int, RandomState or None, default=None
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Head._parameter_constraints,
        "max_epochs": [COUNT, None],
        "learning_rate": [POSITIVE, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_epochs: int | None = None,
        learning_rate: float | None = None,
        prompts: Mapping[Any, Any] | None = None,
        candidates: Any = None,
        decision_time: float | None = None,
        device: str | torch.device = "auto",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.max_epochs = max_epochs
        self.learning_rate = learning_rate
        self.prompts = prompts
        self.candidates = candidates
        self.decision_time = decision_time
        self.device = device
        self.random_state = random_state

    def _adapt(self, model: Any, trials: Trials, y: NDArray[np.intp], names: list[Any]) -> None:
        self.model_.module_ = model.module_ = module = copy.deepcopy(model._ready_module())
        for norm in batch_norms(module):
            norm.requires_grad_(False)
        columns = model._context(trials) | {"y": torch.from_numpy(y)}
        examples = Examples(trials, model._read, columns)
        shortest = int(examples.lengths.min())
        model._require_length(shortest)
        # PRIME masks what a trial lacks. Other networks need windows that fit in every trial.
        room, sampling = examples.n_times if self.unifies_montages else shortest, model._sampling()
        sampling = replace(sampling, length=min(sampling.length, room))
        batches = Batches(examples, np.arange(len(y)), sampling, _BATCH_SIZE)
        run = Run(
            epochs=self.max_epochs or max(12, round(_STEPS / len(batches))),
            learning_rate=self.learning_rate or module.encoder.recipe.learning_rate / 2,
            weight_decay=1e-2,
            seed=draw_seed(self.random_state),
        )
        with seeded(run.seed):
            train(Classification(module, model._candidates(names)), batches, run)
