"""Classifiers on a frozen model's embeddings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn import functional as F

from sklas._constraints import COUNT, POSITIVE
from sklas._data.trials import Trials
from sklas._estimators.saving import restore_module
from sklas._training.descent import descend
from sklas._training.runtime import draw_seed, seeded
from sklas.adaptation._base import Head, frozen_features, share_out
from sklas.nn.layers import Dropout


class LinearProbe(Head):
    """Logistic regression on a frozen model's embeddings.

    It scores only the classes of the calibration trials, which may have any labels.

    Parameters
    ----------
    estimator : fitted network estimator, or path
        The model. It survives ``clone`` and is never changed.
    C : float, default=10.0
        The inverse of the L2 penalty, for embeddings that are centred and scaled to a mean square
        length of 1.
    candidates : list, optional
        The labels that compete.
    decision_time : float, optional
        Seconds of each trial that are read at predict; by default the model's.
    device : str or torch.device, default="auto"
        By default the model's.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, width)
    intercept_ : ndarray of shape (n_classes,)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Head._parameter_constraints,
        "C": [POSITIVE],
    }
    _keeps_candidates = False

    def __init__(
        self,
        estimator: Any = None,
        *,
        C: float = 10.0,
        candidates: Any = None,
        decision_time: float | None = None,
        device: str | torch.device = "auto",
    ) -> None:
        self.estimator = estimator
        self.C = C
        self.candidates = candidates
        self.decision_time = decision_time
        self.device = device

    def _adapt(self, model: Any, trials: Trials, y: NDArray[np.intp], names: list[Any]) -> None:
        values, trial = frozen_features(model, trials)
        mean, spread = (each.cpu().numpy() for each in _mean_and_spread(values))
        features = (values.cpu().numpy().astype(float) - mean) / spread
        fitted = LogisticRegression(C=self.C, max_iter=1000).fit(features, y[trial])
        coef, intercept = fitted.coef_ / spread, fitted.intercept_
        if len(coef) == 1:
            coef, intercept = np.vstack([-coef, coef]) / 2, np.hstack([-intercept, intercept]) / 2
        self.coef_, self.intercept_ = coef, intercept - coef @ mean

    def _score_with(self, model: Any, trials: Trials, names: list[Any]) -> NDArray[np.float64]:
        columns = self._seen_columns(names)
        return (model.transform(trials) @ self.coef_.T + self.intercept_)[:, columns]


class MLPProbe(Head):
    """A network with one hidden layer on a frozen model's embeddings.

    It scores only the classes of the calibration trials, which may have any labels.

    Parameters
    ----------
    estimator : fitted network estimator, or path
        The model. It survives ``clone`` and is never changed.
    hidden : int, default=256
        Units in the hidden layer.
    steps : int, default=100
        Full-batch steps of AdamW.
    learning_rate : float, default=3e-3
    candidates, decision_time, device
        As for :class:`LinearProbe`.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    probe_ : torch.nn.Module
        From embeddings less ``mean_`` and divided by ``spread_``, to logits.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Head._parameter_constraints,
        "hidden": [COUNT],
        "steps": [COUNT],
        "learning_rate": [POSITIVE],
        "random_state": ["random_state"],
    }
    _keeps_candidates = False

    def __init__(
        self,
        estimator: Any = None,
        *,
        hidden: int = 256,
        steps: int = 100,
        learning_rate: float = 3e-3,
        candidates: Any = None,
        decision_time: float | None = None,
        device: str | torch.device = "auto",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.hidden = hidden
        self.steps = steps
        self.learning_rate = learning_rate
        self.candidates = candidates
        self.decision_time = decision_time
        self.device = device
        self.random_state = random_state

    def _adapt(self, model: Any, trials: Trials, y: NDArray[np.intp], names: list[Any]) -> None:
        values, trial = frozen_features(model, trials)
        values, targets = values.cpu(), torch.from_numpy(y[trial])
        self.mean_, self.spread_ = _mean_and_spread(values)
        features = (values - self.mean_) / self.spread_
        self.sizes_ = (features.shape[1], self.hidden, len(names))
        with seeded(draw_seed(self.random_state)):
            probe = self._build_probe()
            optimizer = torch.optim.AdamW(probe.parameters(), self.learning_rate, fused=True)
            descend(optimizer, lambda: F.cross_entropy(probe(features), targets), self.steps)
        self.probe_ = probe.eval()

    def _score_with(self, model: Any, trials: Trials, names: list[Any]) -> NDArray[np.float64]:
        def logits(x: Tensor, **context: Tensor) -> Tensor:
            embeddings = model._embed(x, **context).cpu().float()
            return self.probe_((embeddings - self.mean_) / self.spread_)

        columns = self._seen_columns(names)
        return model._mean_over_windows(trials, logits)[0][:, columns]

    def _build_probe(self) -> nn.Module:
        width, hidden, n_classes = self.sizes_
        layers = nn.Linear(width, hidden), nn.GELU(), Dropout(0.3), nn.Linear(hidden, n_classes)
        return nn.Sequential(*layers)

    def _saved_state(self) -> dict[str, Any]:
        return super()._saved_state() | {"probe_": self.probe_.state_dict()}

    @classmethod
    def _from_saved_state(cls, state: dict[str, Any]) -> MLPProbe:
        head = super()._from_saved_state(state)
        head.probe_ = restore_module(head._build_probe, state["probe_"])
        return head


class LPPlusPlus(Head):
    """A linear probe blended with the text prototypes: ``w_c·z + b_c + α_c z·p_c``.

    The start and the step sizes come from the data, so there is nothing to tune. It needs a model
    that scores by a dot product. Classes that calibration lacked keep the model's probability.

    Parameters
    ----------
    estimator : fitted LaSClassifier or PrimeDecoder, or path
        The model. It survives ``clone`` and is never changed.
    steps : int, default=300
        Full-batch steps of gradient descent.
    prompts : mapping, optional
        Descriptions to add to the model's, before or after fitting.
    candidates, decision_time, device
        As for :class:`LinearProbe`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, width)
        The whole linear map, ``w_c + α_c p_c``.
    intercept_ : ndarray of shape (n_classes,)

    References
    ----------
    Huang et al., "LP++: a surprisingly strong linear probe for few-shot CLIP", 2024.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Head._parameter_constraints,
        "steps": [COUNT],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        steps: int = 300,
        prompts: Mapping[Any, Any] | None = None,
        candidates: Any = None,
        decision_time: float | None = None,
        device: str | torch.device = "auto",
    ) -> None:
        self.estimator = estimator
        self.steps = steps
        self.prompts = prompts
        self.candidates = candidates
        self.decision_time = decision_time
        self.device = device

    @torch.no_grad()
    def _adapt(self, model: Any, trials: Trials, y: NDArray[np.intp], names: list[Any]) -> None:
        readout = self._cosine_readout(model)
        z, trial = frozen_features(model, trials)
        prototypes = readout.encode_candidates(model._candidates(names)).float()
        truth = F.one_hot(torch.from_numpy(y[trial])).to(z)
        cosines, n = z @ prototypes.T, len(z)
        # The bias is the weight of a constant feature, which the step size has to allow for.
        z = F.pad(z, (0, 1), value=1.0)
        weights = F.pad(truth.T @ z[:, :-1], (0, 1))
        blend = (250 * ((cosines * truth).sum(0) / truth.sum(0)).mean()).repeat(len(names))
        rate = 4 * n / torch.linalg.matrix_norm(z, 2) ** 2
        blend_rate = n / (4 * cosines.square().sum(0).max())
        velocity = torch.zeros_like(weights)
        for step in range(1, self.steps + 1):
            error = ((z @ weights.T + blend * cosines).softmax(1) - truth) / n
            velocity = 0.9 * velocity + error.T @ z
            weights -= rate * velocity
            if step % 10 == 0:
                blend -= blend_rate * (error * cosines).sum(0)
        self.coef_ = (weights[:, :-1] + blend[:, None] * prototypes).cpu().numpy()
        self.intercept_, self.temperatures_ = weights[:, -1].cpu().numpy(), {}

    def _score_with(self, model: Any, trials: Trials, names: list[Any]) -> NDArray[np.float64]:
        own = model.transform(trials) @ self.coef_.T + self.intercept_
        seen = self._names(self.seen_classes_.tolist())
        everyone = seen + [name for name in names if name not in seen]
        if everyone != seen:
            scores = model._score(trials, everyone) / model._temperature(self.layout_.n_times)
            own = share_out(scores, own)
        return own[:, [everyone.index(name) for name in names]]


def _mean_and_spread(values: Tensor) -> tuple[Tensor, Tensor]:
    mean = values.mean(0)
    return mean, (values - mean).square().sum(1).mean().sqrt().clamp(min=1e-12)
