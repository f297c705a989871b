"""The learners that ``SubjectAdapter`` blends.

Each turns windows into features once. ``fit`` returns a state of plain tensors, so that a fold of
cross-validation is cheap and a saved adapter holds no single trial.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from sklas._signal.harmonics import USUAL_REFRESH_RATE, Lines
from sklas._signal.response import (
    MatchedFilters,
    Noise,
    Response,
    fit_response,
    measure_noise,
)
from sklas._signal.ridge import ridge_weights
from sklas._text.flicker import Flicker, read_flicker
from sklas.nn.encoders.tangent import Tangent
from sklas.nn.readouts import Descriptions

_N_HARMONICS, _N_SIDEBANDS = 5, 5
_RHYTHMS = ((8.0, 13.0), (13.0, 20.0), (20.0, 30.0))


class Calibration(NamedTuple):
    """Calibration windows on the CPU, with a value for each in `onset`, `y` and `trial`.

    `independence` is the share of the windows' samples that is left once overlaps count once.
    """

    x: Tensor
    onset: Tensor
    y: Tensor
    trial: Tensor
    independence: float


class FlickerExpert:
    """Matched filters for the person's SSVEP. They score any described frequency.

    Its three scores are the match with phase, the match without, and a constant for classes that
    have no frequency.
    """

    names = ("flicker with phase", "flicker without phase", "no flicker")

    def __init__(self, model: Any, flickers: list[Flicker]) -> None:
        refresh_rate = getattr(model.module_.encoder, "refresh_rate", USUAL_REFRESH_RATE)
        self.lines = Lines.of(_N_HARMONICS, _N_SIDEBANDS, refresh_rate, model.layout_.sfreq)
        self.has_freq = torch.tensor([flicker.freq is not None for flicker in flickers])
        stated = [(f.freq, f.phase or 0.0) for f in flickers if f.freq is not None]
        self.freqs, self.phases = torch.tensor(stated, dtype=torch.float64).view(-1, 2).T
        self.clock = float(torch.as_tensor(getattr(model.module_.readout, "clock", 1.0)).detach())

    def prepare(self, data: Calibration) -> None:
        """Measure the noise and each window's response."""
        self.data, self.usable = data, self.has_freq[data.y]
        self.y = (self.has_freq.cumsum(0) - 1)[data.y[self.usable]]
        x, onset = data.x[self.usable].double(), self.clock * data.onset[self.usable].double()
        freqs, phases = self.freqs[self.y], self.phases[self.y]
        self.noise = measure_noise(x, freqs, self.lines)
        self.responses = self.lines.own_responses(x, onset, freqs, phases)
        self.whiteners = self.noise.whiteners(self.lines.rates(self.freqs))

    def fit(self, rows: Tensor) -> dict[str, Any]:
        """Learn from the windows where `rows` is True."""
        rows = rows[self.usable]
        counts = self.y[rows].bincount(minlength=len(self.freqs)).double() * self.data.independence
        middle = self.whiteners[self.freqs.argsort()[len(self.freqs) // 2]]
        response = fit_response(
            self.responses[rows], self.y[rows], self.freqs, counts, self.lines, middle
        )
        return {"noise": list(self.noise), "response": list(response)}

    def held_out(self, rows: Tensor) -> Tensor:
        """Score the windows where `rows` is True by what the others teach."""
        self.use(self.fit(~rows), self.whiteners)
        return self.scores(self.data.x[rows], self.data.onset[rows])

    def use(self, state: dict[str, Any], whiteners: Tensor | None = None) -> None:
        """Make the filters for this expert's flickers from what ``fit`` returned."""
        if whiteners is None:
            whiteners = Noise(*state["noise"]).whiteners(self.lines.rates(self.freqs))
        self.filters = MatchedFilters(
            Response(*state["response"]), self.lines, whiteners, self.freqs, self.phases
        )

    def scores(self, x: Tensor, onset: Tensor) -> Tensor:
        """Return scores of shape (n_windows, n_classes, 3)."""
        scores = torch.zeros(len(x), len(self.has_freq), 3, dtype=torch.float64)
        evidence = self.filters.evidence(x.double(), self.clock * onset.double())
        scores[:, self.has_freq, :2] = evidence
        scores[:, ~self.has_freq, 2] = 1
        return scores


def flickers_of(model: Any, names: list[Any]) -> list[Flicker]:
    """Return the flicker that each label's description states, if the model has descriptions."""
    descriptions, sfreq = model._candidates(names), model.layout_.sfreq
    if not isinstance(descriptions, Descriptions) or sfreq is None:
        return [Flicker(None, None)] * len(names)
    try:
        return [read_flicker(texts, sfreq) for texts in descriptions.by_candidate()]
    except ValueError:
        # Text such as "8-12 Hz power drops" is no flicker. A harmonic model refuses it itself.
        return [Flicker(None, None)] * len(names)


class Rhythms:
    """Tangent vectors of the covariance in the mu and beta bands, at the person's own mean."""

    def __init__(self, model: Any, whiteners: Tensor | None = None) -> None:
        layout = model.layout_
        bands = [band for band in _RHYTHMS if band[1] < layout.sfreq / 2]
        span = layout.n_times / layout.sfreq
        self.tangent = Tangent(layout, bands=bands, span=span, shrinkage=0.02)
        if whiteners is not None:
            self.tangent.whiteners.copy_(whiteners)

    @staticmethod
    def suits(model: Any) -> bool:
        """Tell whether the model's windows have one montage and can show these rhythms."""
        layout = model.layout_
        sfreq = layout.sfreq or 0
        has_rhythms = sfreq / 2 > _RHYTHMS[0][1] and layout.n_times >= sfreq / 2
        return has_rhythms and getattr(model, "subject_layouts_", None) is None

    def prepare(self, data: Calibration) -> Tensor:
        """Find the reference points from the calibration windows, and return them."""
        self.tangent.prepare([{"x": data.x, "y": data.y}])
        return self.tangent.whiteners

    def __call__(self, x: Tensor) -> Tensor:
        """Return features of shape (n_windows, n_features)."""
        return self.tangent.run_front(x).flatten(1)


def fit_ridge(features: Tensor, y: Tensor, n_classes: int, penalty: float) -> list[Tensor]:
    """Return weights (features, classes) and an intercept, for `features` (n, features)."""
    mean = features.mean(0)
    weights = ridge_weights(features - mean, F.one_hot(y, n_classes).to(features), penalty)
    return [weights, -mean @ weights]
