"""What all adaptation heads share: a fitted model that they read and never change."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import log_softmax, logsumexp
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from sklas._data.block import Layout
from sklas._data.checks import named_like, to_trials
from sklas._data.labels import are_codes, code_names, sorted_labels
from sklas._data.trials import Trials
from sklas._estimators.base import Decoder
from sklas._estimators.network import NetworkDecoder
from sklas._estimators.saving import load
from sklas._estimators.worded import WordedDecoder
from sklas.nn.readouts import CosineReadout


class Head(Decoder):
    """The base of the heads. A subclass writes ``_adapt`` and ``_score_with``.

    Attributes
    ----------
    model_ : estimator
        The fitted network that the head reads: a view of ``estimator``, or a tuned copy.
    code_names_ : dict
        If the labels were scikit-learn's codes, the model's class that each stands for.
    added_ : list
        Calibrated labels that PRIME did not know in their dataset, and that now compete there.
    source_layout_ : Layout or None
        If all calibration trials were alike, their layout, which bare arrays are then taken to
        have.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Decoder._parameter_constraints,
        "estimator": "no_validation",  # type: ignore[dict-item]
        "prompts": [Mapping, None],
    }
    # Whether the head still scores through the model's candidates, and so keeps its classes.
    _keeps_candidates: ClassVar[bool] = True

    estimator: Any
    prompts: Mapping[Any, Any] | None = None
    sfreq = None
    model_: Any
    added_: Sequence[Any] = ()
    source_layout_: Layout | None = None

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels that compete: ``candidates``, or else the calibrated and the model's own."""
        classes = super().classes_
        if self.candidates is not None or self.code_names_ or not self._keeps_candidates:
            return classes
        return sorted_labels(
            {*classes.tolist(), *self.model_.classes_.tolist()}, "y with the model"
        )

    @property
    def is_time_locked(self) -> bool:
        """Whether the model reads each window's time after the stimulus."""
        return self.model_.is_time_locked

    @property
    def time_limit(self) -> float | None:
        """The head's ``decision_time``, or else the model's."""
        return self.decision_time or self.model_.time_limit

    @property
    def unifies_montages(self) -> bool:
        """Whether the model takes any montage and rate."""
        return self.model_.unifies_montages

    def input_layout(self, like: Trials | None = None) -> Layout | None:
        """Return the layout that the model reads, in calibration's order and from its start."""
        check_is_fitted(self)
        layout, source = self.model_.input_layout(like), self.source_layout_
        if source is None or self.unifies_montages:
            return layout
        if source.ch_names and source.n_channels == layout.n_channels:
            layout = replace(layout, ch_names=source.ch_names, positions=source.positions)
        return replace(layout, tmin=source.tmin)

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Return the embeddings of ``model_``, of shape (n_trials, width)."""
        trials = self.check_input(X)
        return self._model().transform(trials)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the head's own parameters. Those of the fitted model are not for setting."""
        return super().get_params(deep=False)

    def set_params(self, **params: Any) -> Self:
        """Set the head's own parameters."""
        if nested := [name for name in params if name.startswith("estimator__")]:
            raise ValueError(
                f"Setting {nested} would change the fitted model. Set the head's own prompts, "
                "candidates or decision_time, or pass another estimator."
            )
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        params = self.get_params()
        return type(self)(params.pop("estimator"), **clone(params, safe=False))

    def _adapt(self, model: Any, trials: Trials, y: NDArray[np.intp], names: list[Any]) -> None:
        """Learn from calibration trials; `y` indexes `names`, which are the model's labels."""
        raise NotImplementedError

    def _score_with(self, model: Any, trials: Trials, names: list[Any]) -> NDArray[np.float64]:
        return model._score(trials, names)

    def _as_trials(self, X: Any, subjects: Any = None) -> Trials:
        if "model_" not in vars(self):
            self.model_ = self._fitted_model()._view()
        if source := self.source_layout_:
            X = to_trials(X, source).map(lambda part: named_like(part, source))
        return self.model_._as_trials(X, subjects)

    def _fitted_model(self) -> NetworkDecoder:
        model = self.estimator
        if isinstance(model, str | os.PathLike):
            model = load(model, device=self.device)
        if not isinstance(model, NetworkDecoder) or not model.__sklearn_is_fitted__():
            raise ValueError(
                f"{type(self).__name__} needs a fitted LaSClassifier, CLSClassifier or "
                f"PrimeDecoder, or the path of a saved one, got {model!r}. Fit it first; for a "
                "Pipeline, pass its last step and transform X with the others."
            )
        return model

    def _fit(self, trials: Trials, y: NDArray[np.intp]) -> None:
        if self.unifies_montages:
            self.model_._note_layouts(trials)
        kinds = {replace(each, n_times=1, dataset=None) for each in trials.layouts}
        if len(kinds) == 1 and trials.layouts[0].n_times > 1:
            self.source_layout_ = trials.layouts[0]
        model, labels = self._model(), self.seen_classes_.tolist()
        self.layout_, self.code_names_ = model.layout_, {}
        if self._keeps_candidates and are_codes(labels):
            self.code_names_ = code_names(_keys(model, labels), labels, "the model's classes")
        names = self._names(labels)
        competes = np.broadcast_to(model._competing(trials, names), (len(y), len(names)))
        self.added_ = [names[code] for code in np.unique(y[~competes[np.arange(len(y)), y]])]
        self.temperatures_ = dict(model.temperatures_) if self._keeps_candidates else {}
        self._adapt(model, model._conform(trials), y, names)

    def _score(self, trials: Trials, labels: list[Any]) -> NDArray[np.float64]:
        return self._score_with(self._model(), trials, self._names(labels))

    def _conform(self, trials: Trials) -> Trials:
        return self.model_._conform(trials)

    def _competing(self, trials: Trials, labels: list[Any]) -> NDArray[np.bool_]:
        if self.candidates is not None or not self._keeps_candidates:
            return super()._competing(trials, labels)
        names = self._names(labels)
        return self.model_._competing(trials, names) | [name in self.added_ for name in names]

    def _names(self, labels: list[Any]) -> list[Any]:
        return [self.code_names_.get(label, label) for label in labels]

    def _model(self) -> Any:
        """Return a view of ``model_`` that reads whole trials, with the head's prompts added."""
        model = self.model_._view()
        model.decision_time = None
        if self.device != "auto":
            model.device = self.device
        if self.prompts is not None:
            if not isinstance(model, WordedDecoder):
                raise ValueError(f"A {type(model).__name__} reads no prompts. Leave prompts=None.")
            own = model.prompts
            if not isinstance(own, Mapping):
                labels = [*model.seen_classes_.tolist(), *model.classes_.tolist()]
                own = dict(zip(labels, model._sentences(labels), strict=True))
            model.prompts = {**own, **self.prompts}
        return model

    def _cosine_readout(self, model: Any) -> CosineReadout:
        if not isinstance(model.module_.readout, CosineReadout):
            raise ValueError(
                f"{type(self).__name__} needs a model that scores by a dot product with sentence "
                "prototypes, which the harmonic encoder and CLSClassifier do not. Use "
                "SubjectAdapter, LinearProbe, MLPProbe or FineTune."
            )
        return model.module_.readout

    def _saved_state(self) -> dict[str, Any]:
        # With the head's prompts in place, the model stores their embeddings too.
        model = self._model()
        model.decision_time = self.model_.decision_time
        return super()._saved_state() | {"model_": model}


def _keys(model: Any, labels: list[Any]) -> dict[Any, None]:
    """Return the model's labels that codes may stand for, in the order that the user gave them."""
    prompts = getattr(model, "prompts", None)
    given = dict.fromkeys(
        [*(prompts if isinstance(prompts, Mapping) else ()), *model.classes_.tolist()]
    )
    known = given | dict.fromkeys(model.seen_classes_.tolist())
    if all(label in known for label in labels):
        return known
    return {label: None for label in given if label in model.classes_.tolist()}


class Frozen(NamedTuple):
    """One row of `values` for each calibration window, and the trial that it comes from."""

    values: Tensor
    trial: NDArray[np.intp]


@torch.no_grad()
def frozen_features(
    model: Any, trials: Trials, read: Callable[..., Tensor] | None = None
) -> Frozen:
    """Run the model once over all windows. `read(x, **context)` is by default its embedding."""
    values, index = [], []
    for rows, x, context in model._windows(trials):
        values.append((read or model._embed)(x, **context))
        index.append(rows)
    return Frozen(torch.cat(values).float(), np.concatenate(index))


def share_out(logits: NDArray[Any], calibrated: NDArray[Any]) -> NDArray[np.float64]:
    """Let `calibrated` logits (n, k) divide the probability of the first k columns of `logits`.

    The other columns, classes that calibration lacked, keep theirs.
    """
    k = calibrated.shape[1]
    total = logsumexp(logits[:, :k], axis=1, keepdims=True)
    return np.hstack([total + log_softmax(calibrated, axis=1), logits[:, k:]])
