"""Filter-bank canonical correlation analysis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

from sklas._constraints import COUNT
from sklas._data.checks import CHUNK_SAMPLES, chunks, reference_layout
from sklas._data.labels import code_names, look_up, sorted_labels
from sklas._data.targets import encode_labels
from sklas._data.trials import Trials
from sklas._estimators.base import Decoder
from sklas._signal.cca import squared_canonical_correlations
from sklas._signal.filterbank import (
    band_weights,
    check_frequencies,
    filter_bank,
    reference_bases,
    ssvep_bands,
)
from sklas._signal.scaling import standardize, to_tensor

_MOST_CALIBRATION_TRIALS = 256


class FBCCA(Decoder):
    """Recognise SSVEP frequencies without training.

    The score of frequency f is ``Σ_n (n^-1.25 + 0.25) ρ_n²``, where ρ_n is the largest canonical
    correlation between sub-band n of the trial and the harmonics of f. ``fit`` only notes the
    channels and, if it is given labels, calibrates the probabilities.

    Parameters
    ----------
    freqs : mapping
        From each label to its frequency in Hz. It can change after fitting.
    sfreq : float, optional
        Sampling rate in Hz, for arrays.
    candidates : list, optional
        The labels that compete; by default those in ``y``, or without it all of `freqs`.
    bands : int or sequence of (low, high), default=5
        Pass bands in Hz, or how many to use. Band n then runs from 8n − 2 to 90 Hz, adapted to a
        low rate or to frequencies outside 8–88 Hz.
    n_harmonics : int, default=5
        Those above the Nyquist frequency are dropped.
    squared : bool, default=True
        With False the correlations are not squared, as in several other libraries.
    decision_time : float, optional
        Seconds of each trial that are read. Later samples never reach the filters.
    device : str or torch.device, default="auto"
        ``"auto"`` is CUDA if there is any.

    References
    ----------
    Chen, Wang, Gao, Jung and Gao, "Filter bank canonical correlation analysis for implementing a
    high-speed SSVEP-based brain-computer interface", 2015.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.sin(2 * np.pi * 11 * np.arange(256) / 256).reshape(1, 1, -1)
    >>> FBCCA({"A": 9.25, "B": 11.0}, sfreq=256).fit(X).predict(X).tolist()
    ['B']
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Decoder._parameter_constraints,
        "freqs": [Mapping],
        "bands": [COUNT, "array-like"],
        "n_harmonics": [COUNT],
        "squared": ["boolean"],
    }

    def __init__(
        self,
        freqs: Mapping[Any, float] | None = None,
        *,
        sfreq: float | None = None,
        candidates: Any = None,
        bands: int | Sequence[tuple[float, float]] = 5,
        n_harmonics: int = 5,
        squared: bool = True,
        decision_time: float | None = None,
        device: str | torch.device = "auto",
    ) -> None:
        self.freqs: Any = freqs
        self.sfreq = sfreq
        self.candidates = candidates
        self.bands = bands
        self.n_harmonics = n_harmonics
        self.squared = squared
        self.decision_time = decision_time
        self.device = device

    def _encode_labels(self, y: Any, n_trials: int) -> tuple[NDArray[Any], Any]:
        if y is None:
            return sorted_labels(self.freqs, "freqs"), None
        return encode_labels(y, n_trials)

    def _fit(self, trials: Trials, y: NDArray[np.intp] | None) -> None:
        self.layout_ = reference_layout(trials)
        self.code_names_ = code_names(self.freqs, self.seen_classes_.tolist(), "freqs")
        freqs = self._frequencies(self.seen_classes_.tolist())
        freqs += self._frequencies(self.classes_.tolist())
        self.bands_ = ssvep_bands(self.bands, self._rate, min(8, *freqs), max(freqs))
        trials = self._until_decision(self._conform(trials))
        n_times = max(layout.n_times for layout in trials.layouts)
        if y is not None and len(self.seen_classes_) > 1:
            sample = np.random.default_rng(0).permutation(len(y))[:_MOST_CALIBRATION_TRIALS]
            shortest = 2 * (self.layout_.n_channels + 2 * self.n_harmonics)
            lengths = [n_times // share for share in (2, 4, 8) if n_times // share >= shortest]
            self._calibrate(trials[sample], y[sample], [n_times, *lengths])
        else:
            # Without labels, a rough figure: a lead of 0.1 in one second is worth one nat.
            self.temperatures_ = {round(self._rate): 0.1}

    def _score(self, trials: Trials, labels: list[Any]) -> NDArray[np.float64]:
        freqs = self._frequencies(labels)
        scores = np.empty((len(trials), len(labels)))
        for positions, part in chunks(trials, CHUNK_SAMPLES // len(self.bands_)):
            layout = part.layout
            if layout.n_times <= layout.n_channels + 2 * self.n_harmonics:
                raise ValueError(
                    f"With {layout.duration(layout.n_times)} and {layout.n_channels} channels, "
                    "every frequency correlates perfectly. Use longer trials or fewer channels."
                )
            x = standardize(to_tensor(part, self._device), torch.float64)
            references = reference_bases(freqs, self.n_harmonics, self._rate, layout.n_times)
            squares = squared_canonical_correlations(
                filter_bank(x, self.bands_, self._rate), references
            )
            terms = (squares if self.squared else squares.clamp(min=0).sqrt()).cpu().numpy()
            scores[positions] = np.tensordot(band_weights(len(terms)), terms, 1)
        return scores

    @property
    def _rate(self) -> float:
        return self.layout_.rate("FBCCA")

    def _frequencies(self, labels: list[Any]) -> tuple[float, ...]:
        given = look_up(self.freqs, labels, self.code_names_, "freqs")
        freqs = check_frequencies(labels, given, self._rate)
        for label, freq in zip(labels, freqs, strict=True):
            if (first := labels[freqs.index(freq)]) != label:
                raise ValueError(
                    f"The classes {first!r} and {label!r} have the same frequency, {freq:g} Hz, "
                    "and FBCCA ignores phase. Use TRCA or the harmonic encoder."
                )
        return freqs
