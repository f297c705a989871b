"""Full-batch descent, for small heads on features that are already computed."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor


@torch.enable_grad()
def descend(optimizer: torch.optim.Optimizer, loss: Callable[[], Tensor], steps: int) -> None:
    """Take `steps` with a cosine decay, and refuse a result that is not finite."""
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        loss().backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    if not all(p.isfinite().all() for group in optimizer.param_groups for p in group["params"]):
        rate = optimizer.defaults["lr"]
        raise ValueError(f"Adaptation diverged. Lower learning_rate (now {rate:g}).")
