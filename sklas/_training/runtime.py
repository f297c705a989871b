"""Devices, seeds and processes."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from sklearn.utils import check_random_state

# torch has one generator for all threads, so fits in threads must take turns to be repeatable.
_GENERATOR_LOCK = threading.RLock()


def resolve_device(device: str | torch.device) -> torch.device:
    """Return the device that `device` names; ``"auto"`` is CUDA if there is any, else the CPU."""
    if device == "auto":
        if not torch.cuda.is_available():
            return torch.device("cpu")
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", torch.cuda.current_device())))
    try:
        resolved = torch.device(device)
    except (RuntimeError, TypeError):
        raise ValueError(f'device must be "auto", "cpu" or "cuda", got {device!r}.') from None
    if resolved.type == "cuda" and (resolved.index or 0) >= torch.cuda.device_count():
        raise ValueError(f'device={device!r} is not available here. Use device="auto".')
    return resolved


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's generators as they were."""
    with _GENERATOR_LOCK, torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        reseed(seed)
        yield


def reseed(*numbers: int) -> None:
    """Seed torch's generators from several numbers."""
    seed = derive_seed(*numbers)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_available():
        torch.cuda.manual_seed_all(seed)


def draw_seed(random_state: Any) -> int:
    """Return a seed from scikit-learn's kind of `random_state`."""
    return int(check_random_state(random_state).randint(2**31))


def derive_seed(*numbers: int) -> int:
    """Mix several numbers into one seed."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def launched_accelerator(device: torch.device) -> Any:
    """Return an ``Accelerator`` under ``accelerate launch`` or ``torchrun``, else None."""
    if int(os.environ.get("WORLD_SIZE", "1")) < 2:
        return None
    from accelerate import Accelerator, DistributedDataParallelKwargs

    # A batch need not reach every subject's front end.
    options = DistributedDataParallelKwargs(find_unused_parameters=True)
    return Accelerator(cpu=device.type == "cpu", kwargs_handlers=[options])


def agreed_seed(seed: int, device: torch.device) -> int:
    """Return the first process's `seed` in every process."""
    if launched_accelerator(device) is None:
        return seed
    from accelerate.utils import broadcast_object_list

    return broadcast_object_list([seed])[0]
