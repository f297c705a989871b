"""Ensemble task-related component analysis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from sklas._estimators.templated import TemplateDecoder
from sklas._signal.templates import trca_filters


class TRCA(TemplateDecoder):
    """Recognise phase-locked SSVEPs by one person's own templates.

    For each class and sub-band it finds the mixture of channels that repeats best across trials.
    A trial and a class's mean pass through all classes' mixtures, and are correlated. It needs two
    trials of each class, and every trial must start at the same time after its stimulus.

    Parameters
    ----------
    sfreq : float, optional
        Sampling rate in Hz, for arrays.
    candidates : list, optional
        The labels that compete; by default those in ``y``.
    bands : int or sequence of (low, high), default=5
        As for :class:`FBCCA`, with stimuli from 8 Hz.
    validation_fraction : float, default=0.2
        The share of trials held out to calibrate probabilities, before a fit on all of them.
    decision_time : float, optional
        Seconds of each trial that are read, in ``fit`` too. It can be shortened afterwards. Samples
        beyond the templates' length are ignored.
    device : str or torch.device, default="auto"
        ``"auto"`` is CUDA if there is any.

    References
    ----------
    Nakanishi, Wang, Chen, Wang, Gao and Jung, "Enhancing detection of SSVEPs for a high-speed brain
    speller using task-related component analysis", 2018.
    """

    def __init__(
        self,
        sfreq: float | None = None,
        *,
        candidates: Any = None,
        bands: int | Sequence[tuple[float, float]] = 5,
        validation_fraction: float = 0.2,
        decision_time: float | None = None,
        device: str | torch.device = "auto",
    ) -> None:
        self.sfreq = sfreq
        self.candidates = candidates
        self.bands = bands
        self.validation_fraction = validation_fraction
        self.decision_time = decision_time
        self.device = device

    def _fit_filters(self, banded: Tensor, y: Tensor) -> Tensor:
        if lone := self.seen_classes_[y.bincount().cpu().numpy() < 2].tolist():
            raise ValueError(
                f"TRCA needs two trials of each class, but {lone} have one. Record another block, "
                "or use TDCA or sklas.adaptation.SubjectAdapter."
            )
        return trca_filters(banded, y, len(self.seen_classes_))
