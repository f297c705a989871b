"""skorch callbacks: early stopping, checkpoints and the progress bar."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import torch
from skorch.callbacks import Callback
from torch import Tensor, nn
from tqdm.auto import tqdm

from sklas._data.archive import read_archive, write_archive
from sklas._training.batches import Batches


class KeepBest(Callback):
    """Remember the latest weights whose held-out loss is within `tolerance` of the lowest.

    A difference that the held-out trials cannot resolve is no reason to prefer an earlier epoch.
    """

    def __init__(self, batches: Batches, tolerance: float, patience: int) -> None:
        self.batches, self.tolerance, self.patience = batches, tolerance, patience
        self.state: dict[str, Any] = {"loss": math.inf, "epoch": 0, "weights": {}}

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        """Score the held-out batches."""
        with torch.no_grad():
            loss = net.module_.eval().held_out_loss(self.batches)
        net.history.record("valid_loss", loss)
        if loss <= self.state["loss"] + self.tolerance:
            lowest, weights = min(loss, self.state["loss"]), changing_state(net.module_)
            self.state = {"loss": lowest, "epoch": len(net.history), "weights": weights}

    def has_stalled(self, n_epochs: int) -> bool:
        """Tell whether the last `patience` of `n_epochs` were all worse than the best."""
        return n_epochs - self.state["epoch"] >= self.patience


class Checkpoint(Callback):
    """Write, after each epoch, all that is needed to go on from there."""

    def __init__(self, path: Path, best: KeepBest | None, writes: bool) -> None:
        self.path, self.best, self.writes = path, best, writes

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        """Resume, if an earlier run left a checkpoint."""
        if not self.path.exists():
            return
        saved = read_archive(self.path)
        net.module_.load_state_dict(net.module_.state_dict() | saved["weights"])
        net.optimizer_.load_state_dict(saved["optimizer"])
        net.history.extend(saved["history"])
        if self.best:
            self.best.state = saved["best"]

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        """Replace the checkpoint atomically."""
        if self.writes:
            state = {
                "weights": changing_state(net.module_),
                "optimizer": net.optimizer_.state_dict(),
                "history": net.history.to_list(),
                "best": self.best and self.best.state,
            }
            write_archive(self.path, state)


class Progress(Callback):
    """A bar over epochs. With ``verbose="auto"`` it appears after five seconds, never in logs."""

    def __init__(self, title: str, verbose: bool | int | str) -> None:
        self.title, self.verbose = title, verbose

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        """Open the bar."""
        self.bar = tqdm(
            desc=self.title,
            total=net.max_epochs,
            initial=len(net.history),
            unit="epoch",
            leave=False,
            disable=None if self.verbose == "auto" else not self.verbose,
            delay=5 if self.verbose == "auto" else 0,
        )

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        """Show the latest losses."""
        losses = {key: value for key, value in net.history[-1].items() if key.endswith("_loss")}
        self.bar.set_postfix(losses, refresh=False)
        self.bar.update()

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        """Close the bar."""
        self.bar.close()


def changing_state(module: nn.Module) -> dict[str, Tensor]:
    """Copy the buffers and the parameters that are trained; a frozen text model can be large."""
    frozen = {name for name, p in module.named_parameters() if not p.requires_grad}
    return {
        name: value.clone() for name, value in module.state_dict().items() if name not in frozen
    }
