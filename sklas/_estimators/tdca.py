"""Task-discriminant component analysis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from sklas._constraints import COUNT, COUNT_OR_ZERO, NON_NEGATIVE
from sklas._data.labels import code_names, look_up
from sklas._estimators.templated import TemplateDecoder
from sklas._signal.filterbank import Band, check_frequencies, reference_bases, ssvep_bands
from sklas._signal.templates import tdca_filters


class TDCA(TemplateDecoder):
    """Recognise phase-locked SSVEPs with spatio-temporal filters that separate the classes.

    Each trial is stacked with delayed copies and joined by its projection on the harmonics of a
    class's frequency. Filters shared by all classes maximise the scatter between classes over that
    within them. One trial of each class is enough to run, but two are much better. Every trial
    must start at the same time after its stimulus.

    Parameters
    ----------
    freqs : mapping
        From each label to its frequency in Hz. Classes may share one, if their phases differ.
    sfreq, candidates, bands, validation_fraction, decision_time, device
        As for :class:`TRCA`.
    n_harmonics : int, default=5
        Those above the Nyquist frequency are dropped.
    n_delays : int, default=5
        Delayed copies, one sample apart. The missing tail is zeros.
    n_components : int, default=8
        Filters in each sub-band.
    shrinkage : float, default=0.003
        Added to the diagonal of the within-class scatter, as a share of its mean. The paper has
        none, but on low-passed data the filters then lock on to the edges of the window.

    References
    ----------
    Liu, Chen, Shi, Wang, Gao and Gao, "Improving the performance of individually calibrated
    SSVEP-BCI by task-discriminant component analysis", 2021.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **TemplateDecoder._parameter_constraints,
        "freqs": [Mapping],
        "n_harmonics": [COUNT],
        "n_delays": [COUNT_OR_ZERO],
        "shrinkage": [NON_NEGATIVE],
        "n_components": [COUNT],
    }

    def __init__(
        self,
        freqs: Mapping[Any, float] | None = None,
        *,
        sfreq: float | None = None,
        candidates: Any = None,
        bands: int | Sequence[tuple[float, float]] = 5,
        n_harmonics: int = 5,
        n_delays: int = 5,
        n_components: int = 8,
        shrinkage: float = 0.003,
        validation_fraction: float = 0.2,
        decision_time: float | None = None,
        device: str | torch.device = "auto",
    ) -> None:
        self.freqs: Any = freqs
        self.sfreq = sfreq
        self.candidates = candidates
        self.bands = bands
        self.n_harmonics = n_harmonics
        self.n_delays = n_delays
        self.n_components = n_components
        self.shrinkage = shrinkage
        self.validation_fraction = validation_fraction
        self.decision_time = decision_time
        self.device = device

    def _choose_bands(self) -> tuple[Band, ...]:
        labels = self.seen_classes_.tolist()
        given = look_up(self.freqs, labels, code_names(self.freqs, labels, "freqs"), "freqs")
        self.freqs_ = freqs = check_frequencies(labels, given, self._rate)
        self.n_harmonics_ = self.n_harmonics
        return ssvep_bands(self.bands, self._rate, min(8, *freqs), max(freqs))

    def _references(self, n_times: int) -> Tensor:
        return reference_bases(self.freqs_, self.n_harmonics_, self._rate, n_times).to(self._device)

    def _fit_filters(self, banded: Tensor, y: Tensor) -> Tensor:
        references = self._references(banded.shape[3])
        return tdca_filters(banded, y, references, self.n_delays, self.n_components, self.shrinkage)
