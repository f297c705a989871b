"""The adapter that decides for itself how far to trust its calibration trials."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sklas._data.trials import Trials
from sklas._estimators.tdca import TDCA
from sklas.adaptation._base import Head, share_out
from sklas.adaptation._blending import blend, contiguous_folds, weigh_by_margin
from sklas.adaptation._experts import Calibration, FlickerExpert, Rhythms, fit_ridge, flickers_of

_RIDGE_PER_WINDOW = 1.0


class SubjectAdapter(Head):
    """Adapt a fitted model to one person, choosing the method from the calibration trials alone.

    The model's scores are blended with those of some experts:

    - for classes described by a frequency, matched filters for the person's own SSVEP, which one
      trial of each class is enough for and which carry over to other frequencies;
    - with two or more trials of each class, ridge classifiers on the model's embeddings and on the
      covariances of the mu and beta rhythms, and for flickers :class:`~sklas.TDCA` on the start of
      the trial, where the response is not yet steady.

    The weights are fitted to scores of held-out calibration trials, under a penalty that leaves an
    expert out unless it clearly helps. Classes that calibration lacked are kept.

    Parameters
    ----------
    estimator : fitted network estimator, or path
        The model. It survives ``clone`` and is never changed.
    prompts : mapping, optional
        Descriptions to add to the model's, before or after fitting.
    candidates : list, optional
        The labels that compete; by default the model's and those in ``y``.
    decision_time : float, optional
        Seconds of each trial that are read at predict; by default the model's. ``fit`` learns from
        whole trials.
    device : str or torch.device, default="auto"
        Where the model runs; by default where it is. The experts run on the CPU.

    Attributes
    ----------
    weights_ : dict
        The factor on the scores of the ``"model"`` and of each expert that was tried.

    Examples
    --------
    >>> adapted = SubjectAdapter(clf).fit(X_calibration, y_calibration)  # doctest: +SKIP
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        prompts: Mapping[Any, Any] | None = None,
        candidates: Any = None,
        decision_time: float | None = None,
        device: str | torch.device = "auto",
    ) -> None:
        self.estimator = estimator
        self.prompts = prompts
        self.candidates = candidates
        self.decision_time = decision_time
        self.device = device

    @property
    def is_time_locked(self) -> bool:
        """Whether the model, or an expert in use, reads the time after the stimulus."""
        return super().is_time_locked or any(
            self.weights_.get(name) for name in (FlickerExpert.names[0], "tdca")
        )

    @torch.no_grad()
    def _adapt(self, model: Any, trials: Trials, y: NDArray[np.intp], names: list[Any]) -> None:
        module, counts = model._ready_module(), np.bincount(y)
        candidates = module.encode_candidates(model._candidates(names))
        learns_classes, parts = counts.min() > 1, []
        for rows, x, context in model._windows(trials):
            encoded = module.encode_trials(x, **context)
            embeddings = module.embed(encoded) if learns_classes else x[:, 0, :0]
            logits = module.score(encoded, candidates)
            parts.append((x, context["onset"], torch.from_numpy(rows), logits, embeddings))
        windows, *others = zip(*parts, strict=True)
        length = min(each.shape[2] for each in windows)
        x = _joined(each[..., :length] for each in windows)
        onset, trial, logits, embeddings = map(_joined, others)
        n_samples = trials.per_trial(lambda layout: layout.n_times).sum()
        independence = min(1.0, n_samples / (len(x) * x.shape[2]))
        data = Calibration(x, onset, torch.from_numpy(y)[trial], trial, independence)
        folds = torch.from_numpy(contiguous_folds(y))[trial]
        held = [folds == fold for fold in folds.unique()]

        self.experts_: dict[str, Any] = {}
        scores = {"model": logits.double() / model._temperature(x.shape[2])}
        flickers = flickers_of(model, names)
        if sum(flickers[label].freq is not None for label in set(y)) > 1:
            scores |= self._try_flicker(FlickerExpert(model, flickers), data, held)
        if learns_classes:
            scores["embedding"] = self._try_ridge("embedding", embeddings, data, held)
        if learns_classes and Rhythms.suits(model):
            rhythms = Rhythms(model)
            self.experts_["reference"] = rhythms.prepare(data)
            scores["rhythms"] = self._try_ridge("rhythms", rhythms(x), data, held)
        stacked = torch.stack(list(scores.values()), 2).numpy()
        weights = blend(stacked, data.y.numpy(), len(trials))
        self.weights_ = dict(zip(scores, weights.tolist(), strict=True))
        freqs = {label: flicker.freq for label, flicker in enumerate(flickers)}
        is_aligned = len({layout.tmin for layout in trials.layouts}) == 1
        if learns_classes and is_aligned and all(freqs.values()):
            first = np.unique(trial.numpy(), return_index=True)[1]
            self._try_tdca(freqs, trials, y, stacked[first] @ weights)
        window = model._temperature(x.shape[2])
        self.temperatures_ = {n: each / window for n, each in self.temperatures_.items()}

    def _try_flicker(
        self, expert: FlickerExpert, data: Calibration, held: list[Tensor]
    ) -> dict[str, Tensor]:
        expert.prepare(data)
        scores = torch.zeros(len(data.y), len(expert.has_freq), 3, dtype=torch.float64)
        for rows in held:
            if expert.usable[~rows].any():
                scores[rows] = expert.held_out(rows)
        self.experts_["flicker"] = expert.fit(torch.ones_like(held[0]))
        return dict(zip(expert.names, scores.unbind(2), strict=True))

    def _try_tdca(
        self, freqs: dict[int, Any], trials: Trials, y: NDArray[np.intp], others: NDArray[Any]
    ) -> None:
        """Blend anew for first windows, whose held-out scores so far are `others`."""
        tdca, folds = TDCA(freqs, validation_fraction=0, device="cpu"), contiguous_folds(y)
        starts, scores = trials[..., : self.layout_.n_times], np.empty_like(others)
        for held in folds == np.unique(folds)[:, None]:
            scores[held] = tdca.fit(starts[~held], y[~held]).similarity(starts[held])
        kept, weight = weigh_by_margin(np.stack([others, scores], 2), y)
        self.weights_["tdca"] = float(weight / kept)
        if weight:
            self.experts_["tdca"], self.first_window_gain_ = tdca.fit(starts, y), float(kept)

    def _try_ridge(
        self, name: str, features: Tensor, data: Calibration, held: list[Tensor]
    ) -> Tensor:
        features, n_classes = features.double(), len(self.seen_classes_)
        penalty = _RIDGE_PER_WINDOW * len(features) / len(data.trial.unique())
        scores = features.new_zeros(len(features), n_classes)
        for rows in held:
            weights, intercept = fit_ridge(features[~rows], data.y[~rows], n_classes, penalty)
            scores[rows] = features[rows] @ weights + intercept
        self.experts_[name] = fit_ridge(features, data.y, n_classes, penalty)
        return scores

    @torch.no_grad()
    def _score_with(self, model: Any, trials: Trials, names: list[Any]) -> NDArray[np.float64]:
        seen = self._names(self.seen_classes_.tolist())
        everyone = seen + [name for name in names if name not in seen]
        module, weights = model._ready_module(), self.weights_
        candidates = module.encode_candidates(model._candidates(everyone))
        gain = weights["model"] / model._temperature(self.layout_.n_times)
        flicker_weights = torch.tensor([weights.get(name, 0.0) for name in FlickerExpert.names])
        if flicker_weights.any():
            flicker = FlickerExpert(model, flickers_of(model, everyone))
            flicker.use(self.experts_["flicker"])
        if weights.get("rhythms"):
            rhythms = Rhythms(model, self.experts_["reference"])

        def ridge(name: str, features: Tensor) -> Tensor:
            matrix, intercept = self.experts_[name]
            return weights[name] * (features.cpu().double() @ matrix + intercept)

        def window_scores(x: Tensor, **context: Tensor) -> Tensor:
            """Score all classes, then the calibrated ones with the experts that know no other."""
            encoded, onset = module.encode_trials(x, **context), context["onset"].cpu()
            general = gain * module.score(encoded, candidates).cpu().double()
            if flicker_weights.any():
                general += flicker.scores(x.cpu(), onset) @ flicker_weights.double()
            special = general[:, : len(seen)].clone()
            if weights.get("embedding"):
                special += ridge("embedding", module.embed(encoded))
            if weights.get("rhythms"):
                special += ridge("rhythms", rhythms(x.cpu()))
            return torch.cat([general, special], 1)

        means, n_windows = model._mean_over_windows(trials, window_scores)
        general, calibrated = np.hsplit(means, [len(everyone)])
        if weights.get("tdca"):
            tdca = self.experts_["tdca"]
            starts = trials.per_trial(lambda layout: layout.tmin)
            rows = np.flatnonzero(abs(starts - tdca.layout_.tmin) * tdca.layout_.sfreq <= 0.5)
            if len(rows):
                # It reads only the first window, and so has that window's share of the mean.
                share = 1 / n_windows[rows]
                calibrated[rows] += weights["tdca"] * share * tdca.similarity(trials[rows])
                calibrated[rows] *= self.first_window_gain_**share
        scores = share_out(general, calibrated)
        return scores[:, [everyone.index(name) for name in names]]


def _joined(parts: Iterable[Tensor]) -> Tensor:
    return torch.cat([part.cpu() for part in parts])
