"""The one training loop: a private skorch net that minimises an objective."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from skorch import NeuralNet
from torch import Tensor, nn

from sklas._training.batches import Batch, Batches
from sklas._training.callbacks import Checkpoint, KeepBest, Progress
from sklas._training.objectives import Objective, batch_norms
from sklas._training.runtime import derive_seed, launched_accelerator, reseed

_WARM_UP = 0.1


@dataclass(frozen=True)
class Run:
    """The settings of one run of AdamW, with a linear warm-up and a cosine decay.

    Attributes
    ----------
    epochs, learning_rate, weight_decay
        Matrices and kernels decay; biases, gains and scales do not.
    seed : int
        With the epoch's number, it fixes every random draw, so a resumed run repeats them.
    first_epoch : int
        The epochs that earlier runs on this objective took.
    checkpoint : Path, optional
        The file to resume from and write to.
    title, verbose
        For the progress bar.
    """

    epochs: int
    learning_rate: float
    weight_decay: float = 0.0
    seed: int = 0
    first_epoch: int = 0
    checkpoint: Path | None = None
    title: str = "Training"
    verbose: bool | int | str = False


def train(
    objective: Objective, batches: Batches, run: Run, held_out: Batches | None = None
) -> list[dict[str, float]]:
    """Train `objective` in place, and return a record of each epoch. Call it inside ``seeded``.

    With `held_out` batches it stops early, and ends on the best weights.
    """
    accelerator = launched_accelerator(batches.examples.device)
    is_main = accelerator is None or accelerator.is_main_process
    best = None
    if held_out is not None:
        best = KeepBest(held_out, 0.2 / held_out.n_trials**0.5, max(5, run.epochs // 3))
    callbacks = [
        best,
        run.checkpoint and Checkpoint(run.checkpoint, best, is_main),
        Progress(run.title, is_main and run.verbose),
    ]
    net = _Net(objective, batches, run, accelerator, [each for each in callbacks if each])
    net.initialize().notify("on_train_begin")
    try:
        # Not net.fit, which swallows Ctrl-C and returns a half-trained model.
        while len(net.history) < run.epochs and not (best and best.has_stalled(len(net.history))):
            net.fit_loop(batches, epochs=1)
    finally:
        net.notify("on_train_end")
    if best:
        objective.load_state_dict(best.state["weights"], strict=False)
    objective.eval().zero_grad()
    return [
        {key: value for key, value in row.items() if key != "batches"}
        | {"epoch": run.first_epoch + row["epoch"]}
        for row in net.history.to_list()
    ]


class _Net(NeuralNet):
    """skorch's loop over ready-made batches, never waiting for the device within an epoch."""

    def __init__(
        self,
        objective: Objective,
        batches: Batches,
        run: Run,
        accelerator: Any,
        callbacks: list[Any],
    ) -> None:
        super().__init__(
            objective,
            criterion=nn.Identity,
            max_epochs=run.epochs,
            callbacks=callbacks,
            device=batches.examples.device,
            verbose=0,
        )
        self.run_, self.accelerator_ = run, accelerator

    def get_default_callbacks(self) -> list[Any]:
        return []

    def initialize_optimizer(self, *args: Any) -> _Net:
        objective, groups = self.module_, defaultdict(list)
        for name, parameter in objective.named_parameters():
            if parameter.requires_grad:
                groups[objective.rate_factor(name), parameter.ndim > 1].append(parameter)
        settings = [
            {"params": members, "factor": factor, "weight_decay": self.run_.weight_decay * decays}
            for (factor, decays), members in groups.items()
        ]
        self.trained_ = [parameter for members in groups.values() for parameter in members]
        self.optimizer_ = torch.optim.AdamW(settings, fused=True)
        shared = self.accelerator_.prepare(objective) if self.accelerator_ else objective
        self.forward_ = shared.__call__  # skorch would take a module for one of its own.
        return self

    def get_split_datasets(self, X: Batches, y: None = None, **params: Any) -> tuple[Batches, None]:
        return X, None

    def get_iterator(self, dataset: Batches, training: bool = False) -> Batches:
        return dataset

    def run_single_epoch(self, iterator: Batches | None, *args: Any, **kwargs: Any) -> None:
        if iterator is None:
            return
        run, objective, accelerator = self.run_, self.module_, self.accelerator_
        done = len(self.history) - 1
        objective.train().epoch = run.first_epoch + done
        rank = accelerator.process_index if accelerator else 0
        size = accelerator.num_processes if accelerator else 1
        reseed(run.seed, objective.epoch, rank + 1)
        young_norms = _young_norms(objective)
        totals: dict[str, Any] = defaultdict(float)
        shuffled = iterator.shuffled(derive_seed(run.seed, objective.epoch), rank, size)
        for step, batch in enumerate(shuffled):
            self._set_rates((done + (step + 0.5) / len(iterator)) / run.epochs)
            for norm, momentum, age in young_norms:
                norm.momentum = max(momentum, 2 / (age + step + 2))
            for name, value in self.train_step(batch).items():
                totals[name] += value.detach()
        for norm, momentum, _ in young_norms:
            norm.momentum = momentum
        self._record({name: total / (step + 1) for name, total in totals.items()})

    def train_step(self, batch: Batch, **fit_params: Any) -> dict[str, Tensor]:
        self.optimizer_.zero_grad()
        values = self.forward_(batch)
        values["loss"].backward()
        if self.module_.max_grad_norm:
            nn.utils.clip_grad_norm_(self.trained_, self.module_.max_grad_norm)
        self.optimizer_.step()
        return values

    def _set_rates(self, progress: float) -> None:
        decay = max(progress - _WARM_UP, 0) / (1 - _WARM_UP)
        share = min(progress / _WARM_UP, (1 + math.cos(math.pi * decay)) / 2)
        for group in self.optimizer_.param_groups:
            group["lr"] = self.run_.learning_rate * group["factor"] * share

    def _record(self, means: dict[str, Tensor]) -> None:
        if self.accelerator_:
            means = self.accelerator_.reduce(means, "mean")
            # Every process must validate, stop and finish on the same running statistics.
            for buffer in self.module_.buffers():
                torch.distributed.broadcast(buffer, 0)
        with torch.no_grad():
            is_finite = (means["loss"] + nn.utils.get_total_norm(self.trained_)).isfinite()
        if not is_finite:
            raise ValueError(
                f"The loss or the weights became NaN or infinite in epoch {len(self.history)}, so "
                f"there is no model. Lower learning_rate (now {self.run_.learning_rate:g})."
            )
        for name, mean in means.items():
            self.history.record(f"train_{name}", mean.item())


def _young_norms(objective: Objective) -> list[tuple[Any, float, int]]:
    """List the batch norms that still remember their start values, with momentum and age.

    They get a higher momentum, without which a short fit would predict with the wrong statistics.
    """
    norms: list[Any] = batch_norms(objective)
    aged = [
        (n, n.momentum, int(n.num_batches_tracked))
        for n in norms
        if n.momentum and n.track_running_stats
    ]
    return [(norm, momentum, age) for norm, momentum, age in aged if age < 2 / momentum]
