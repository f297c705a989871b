"""What TRCA and TDCA share: a filter bank, spatial filters and a template for each class."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sklas._constraints import COUNT, FRACTION
from sklas._data.checks import CHUNK_SAMPLES, chunks
from sklas._data.trials import Trials
from sklas._estimators.base import Decoder
from sklas._signal.calibration import fit_temperature
from sklas._signal.filterbank import Band, band_weights, filter_bank, ssvep_bands
from sklas._signal.scaling import standardize, to_tensor
from sklas._signal.templates import class_means, template_correlations
from sklas._training.holdout import hold_out

_FEWEST_SAMPLES = 8


class TemplateDecoder(Decoder):
    """Scores ``Σ_n (n^-1.25 + 0.25) r_n``, with r_n a correlation in sub-band n.

    A subclass writes ``_fit_filters``.

    Attributes
    ----------
    bands_ : tuple of (low, high)
        Pass bands in Hz.
    filters_ : ndarray of shape (n_bands, n_filters, n_inputs)
    templates_ : ndarray of shape (n_classes, n_channels, n_times)
        Class means. They are filtered at predict, at the length of what they are compared with.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Decoder._parameter_constraints,
        "bands": [COUNT, "array-like"],
        "validation_fraction": [FRACTION],
    }

    bands: Any
    validation_fraction: float

    @property
    def is_time_locked(self) -> bool:
        """Templates hold only for trials that start when the calibration trials did."""
        return True

    def _fit_filters(self, banded: Tensor, y: Tensor) -> Tensor:
        """Return spatial filters for trials of shape (bands, trials, channels, times)."""
        raise NotImplementedError

    def _references(self, n_times: int) -> Tensor | None:
        return None

    def _choose_bands(self) -> tuple[Band, ...]:
        return ssvep_bands(self.bands, self._rate)

    def _fit(self, trials: Trials, y: NDArray[np.intp]) -> None:
        self.layout_ = trials.layouts[0]
        trials = self._until_decision(self._conform(trials))
        trials = trials[..., : min(layout.n_times for layout in trials.layouts)]
        self.layout_, self.bands_ = trials.layouts[0], self._choose_bands()
        x = torch.empty(trials.shape, dtype=torch.float64, device=self._device)
        for positions, part in trials.by_layout():
            x[positions] = self._read(part)
        banded, n_classes = filter_bank(x, self.bands_, self._rate), len(self.seen_classes_)
        codes = torch.from_numpy(y).to(x.device)
        # With too few trials to hold any out, a rough figure for one second.
        self.temperatures_ = {round(self._rate): 0.1}
        held = hold_out(trials, y, self.validation_fraction, seed=0, within_subjects=True)
        if held.any() and np.bincount(y[~held], minlength=n_classes).min() > 1:
            out, rest = (torch.from_numpy(np.flatnonzero(m)).to(x.device) for m in (held, ~held))
            kept = banded.index_select(1, rest)
            templates = class_means(kept, codes[rest], n_classes)
            filters = self._fit_filters(kept, codes[rest])
            scores = self._compare(banded.index_select(1, out), templates, filters)
            self.temperatures_ = {x.shape[2]: fit_temperature(scores, y[held])[0]}
        self.filters_ = self._fit_filters(banded, codes).cpu().numpy()
        self.templates_ = class_means(x, codes, n_classes, dim=0).cpu().numpy()

    def _score(self, trials: Trials, labels: list[Any]) -> NDArray[np.float64]:
        columns, scores = self._seen_columns(labels), np.empty((len(trials), len(labels)))
        filters, means = (to_tensor(a, self._device) for a in (self.filters_, self.templates_))
        templates: dict[int, Tensor] = {}
        for positions, part in chunks(trials, CHUNK_SAMPLES // len(self.bands_)):
            n_times = min(part.layout.n_times, self.layout_.n_times)
            x = filter_bank(self._read(part[..., :n_times]), self.bands_, self._rate)
            if n_times not in templates:
                templates[n_times] = filter_bank(means[..., :n_times], self.bands_, self._rate)
            scores[positions] = self._compare(x, templates[n_times], filters)[:, columns]
        return scores

    def _compare(self, x: Tensor, templates: Tensor, filters: Tensor) -> NDArray[np.float64]:
        references = self._references(x.shape[3])
        correlations = template_correlations(x, templates, filters, references).cpu().numpy()
        return np.tensordot(band_weights(len(x)), correlations, 1)

    def _read(self, trials: Trials) -> Tensor:
        layout, name = trials.layout, type(self).__name__
        if layout.n_times < _FEWEST_SAMPLES:
            raise ValueError(
                f"{name} needs at least {layout.duration(_FEWEST_SAMPLES)}, got "
                f"{layout.duration(layout.n_times)}. Use longer trials or a later decision_time."
            )
        if abs(layout.tmin - self.layout_.tmin) * self._rate > 0.5:
            raise ValueError(
                f"{name}'s templates start {self.layout_.tmin:g} s after the stimulus, but these "
                f"trials start at {layout.tmin:g} s. Crop all trials alike."
            )
        return standardize(to_tensor(trials, self._device).contiguous(), torch.float64)

    @property
    def _rate(self) -> float:
        return self.layout_.rate(type(self).__name__)
