"""What every encoder has in common."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from sklas._data.block import Layout
from sklas.nn.layers import UnitLength
from sklas.nn.readouts import START_SCALE, ClassReadout, CosineReadout, Readout


@dataclass(frozen=True)
class Recipe:
    """How an encoder is trained when the user says nothing.

    Attributes
    ----------
    learning_rate, weight_decay, batch_size
        For AdamW.
    steps : int
        The optimiser steps to aim for. They set the number of epochs.
    epochs : tuple of int
        The fewest and the most epochs.
    loss : str
        The loss of ``LaSClassifier``.
    width : int
        Width of the space shared with text.
    window : float or None
        The window in seconds, or None for whole trials.
    shortest_window : float or None
        If given, each batch has a random length between this many seconds and the window.
    """

    learning_rate: float = 1e-3
    weight_decay: float = 1e-2
    batch_size: int = 64
    steps: int = 1500
    epochs: tuple[int, int] = (10, 120)
    loss: str = "infonce"
    width: int = 256
    window: float | None = None
    shortest_window: float | None = None


class Encoder(nn.Module):
    """Turns windows of shape (batch, channels, times) into features.

    A subclass is built from a ``Layout`` and keyword options. It sets ``front``, the layers that
    depend on the electrodes; ``backbone``, the rest; and ``feature_shape``.

    Attributes
    ----------
    recipe : Recipe
        Training defaults.
    feature_shape : tuple of int
        The shape of one window's features.
    min_times : int
        The fewest samples that a window may have.
    any_length : bool
        Whether a fitted encoder also takes windows of other lengths.
    reads_onset : bool
        Whether it uses each window's time after the stimulus.
    frozen_front : bool
        Whether ``front`` is fixed, so that training may compute its output once.
    settles_norms : bool
        Whether the backbone's batch statistics are measured again after training, without dropout.
    """

    recipe: ClassVar[Recipe] = Recipe()
    any_length = False
    frozen_front = False
    reads_onset = False
    settles_norms = False
    min_times = 1
    feature_shape: tuple[int, ...]
    front: nn.Module
    backbone: nn.Module

    def forward(self, x: Tensor, **context: Tensor) -> Any:
        """Return features of shape (batch, ...)."""
        return self.run_backbone(self.run_front(x, **context), **context)

    def run_front(self, x: Tensor, **context: Tensor) -> Tensor:
        """Apply the layers that depend on the electrodes."""
        if isinstance(self.front, FrontEnds):
            return self.front(x, context["subject"])
        return self.front(x)

    def run_backbone(self, maps: Tensor, **context: Tensor) -> Any:
        """Apply the shared layers to the output of :meth:`run_front`."""
        return self.backbone(maps)

    def prepare(self, batches: Iterable[dict[str, Tensor]]) -> None:
        """Read what training cannot learn, such as a mean, from batches with ``x`` and ``y``."""

    def prepare_backbone(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Likewise after :meth:`prepare`, from pairs of the front end's output and ``y``."""

    def make_front(self, n_channels: int) -> nn.Module:
        """Return a new front end for this many electrodes."""
        raise ValueError(
            f"{type(self).__name__} has no per-subject front end, so all trials need the same "
            'channels. Use UnifyMontage, or an encoder such as "duin", "eegnet" or "conformer".'
        )

    def class_layers(self, n_classes: int) -> tuple[nn.Module, int]:
        """Return the layers between the features and the class head, and their output width."""
        return nn.Flatten(), math.prod(self.feature_shape)

    def language_layers(self) -> tuple[nn.Module, int]:
        """Return the layers between the features and the shared space, and their output width."""
        return nn.Flatten(), math.prod(self.feature_shape)

    def class_readout(self, n_classes: int, width: int | None = None) -> Readout:
        """Return a class head: on the usual layers, or with `width` on those of language."""
        if width is None:
            return ClassReadout(*self.class_layers(n_classes), n_classes)
        pool, n_features = self.language_layers()
        layers = pool, nn.Linear(n_features, width, bias=False), UnitLength(START_SCALE)
        return ClassReadout(nn.Sequential(*layers), width, n_classes)

    def language_readout(self, text_width: int, width: int, center: bool) -> Readout:
        """Return the readout that scores this encoder's features against descriptions."""
        return CosineReadout(*self.language_layers(), text_width, width, center=center, whiten=True)

    def require_times(self, layout: Layout, min_times: int) -> None:
        """Set ``min_times``, and refuse a shorter input."""
        self.min_times = min_times
        if layout.n_times < min_times:
            raise ValueError(
                f"{type(self).__name__} needs at least {layout.duration(min_times)}, got "
                f"{layout.duration(layout.n_times)}. Use longer trials or a longer window."
            )


class FrontEnds(nn.Module):
    """One private front end for each subject. Unused channels at the end of `x` are ignored."""

    def __init__(self) -> None:
        super().__init__()
        self.fronts = nn.ModuleList()
        self.n_channels: list[int] = []

    def add(self, front: nn.Module, n_channels: int) -> None:
        """Give the next subject number this front end."""
        self.fronts.append(front)
        self.n_channels.append(n_channels)

    def forward(self, x: Tensor, subject: Tensor) -> Tensor:
        """Route each window of `x` (batch, channels, times) by its `subject` number (batch,)."""
        order = subject.argsort(stable=True)
        parts = x[order].split(subject.bincount(minlength=len(self.fronts)).tolist())
        routes = zip(self.fronts, self.n_channels, parts, strict=True)
        maps = torch.cat([front(part[:, :size]) for front, size, part in routes if len(part)])
        return maps.index_select(0, order.argsort())
