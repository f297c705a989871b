"""What ``LaSClassifier`` and ``CLSClassifier`` share: a choice of encoder, and its input."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_array, check_is_fitted
from torch import Tensor

from sklas._constraints import COUNT, COUNT_OR_ZERO, FRACTION
from sklas._data.block import Layout
from sklas._data.channels import electrode
from sklas._data.checks import conform, holds_trials, reference_layout
from sklas._data.targets import encode_labels
from sklas._data.trials import Trials
from sklas._estimators.network import NetworkDecoder
from sklas._signal.scaling import to_tensor
from sklas._training.batches import Sampling
from sklas._training.objectives import Objective
from sklas._training.runtime import seeded
from sklas.nn.encoders import encoder_class, make_encoder
from sklas.nn.encoders.base import Encoder, FrontEnds, Recipe
from sklas.nn.network import Network
from sklas.nn.readouts import Readout


class EncoderDecoder(NetworkDecoder):
    """A network whose encoder the user picks. A subclass adds the readout and the objective.

    Attributes
    ----------
    built_with_ : dict
        The parameters that shaped the network, as they were in ``fit``.
    subject_layouts_ : dict or None
        With per-subject front ends, each subject's channels, in the order of the front ends.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **NetworkDecoder._parameter_constraints,
        "encoder": [str, callable],
        "encoder_params": [dict, None],
        "width": [COUNT, None],
        "per_subject": ["boolean", StrOptions({"auto"})],
        "window_mode": [StrOptions({"random", "sliding", "initial"})],
        "mask_ratio": [FRACTION],
        "recombination": [COUNT_OR_ZERO],
    }
    _architecture: ClassVar[tuple[str, ...]] = ("encoder", "encoder_params", "width")

    encoder: Any
    encoder_params: dict[str, Any] | None
    per_subject: bool | str
    window_mode: str
    mask_ratio: float
    recombination: int
    subject_layouts_: dict[str, Layout] | None

    def add_subjects(self, X: Any, y: ArrayLike, subjects: ArrayLike | None = None) -> Self:
        """Train front ends for new subjects. All else, and so every other prediction, stays put.

        Parameters
        ----------
        X : Trials, mne.Epochs or array of shape (n_trials, n_channels, n_times)
            The new subjects' trials, with any electrodes.
        y : array-like of shape (n_trials,)
            Their labels, among those seen in ``fit``.
        subjects : array-like of shape (n_trials,), optional
            Their ids, if `X` does not hold them.
        """
        check_is_fitted(self)
        if self.subject_layouts_ is None:
            raise ValueError("This model has no per-subject front ends. Fit with per_subject=True.")
        trials = self._as_trials(X, subjects)
        classes, codes = encode_labels(y, len(trials))
        codes = np.array(self._seen_columns(classes.tolist()))[codes]
        layouts = _layouts_by_subject(trials)
        if known := sorted(layouts.keys() & self.subject_layouts_.keys()):
            raise ValueError(f"The subjects {known} already have front ends. Use new ids.")
        seed = self._seed(trials, codes)
        with self._transaction() as grown, seeded(seed):
            grown.subject_layouts_ = self.subject_layouts_ | _at_rate_of(layouts, self.layout_)
            grown.module_ = copy.deepcopy(self.module_).cpu().requires_grad_(False)
            encoder: Any = grown.module_.encoder
            for layout in layouts.values():
                encoder.front.add(encoder.make_front(layout.n_channels), layout.n_channels)
            objective = grown._objective(fresh=False)
            grown._train(
                objective,
                grown._conform(trials),
                codes,
                self._recipe,
                seed,
                within_subjects=True,
                prepare=False,
            )
            grown.module_.requires_grad_(True)
            grown.temperatures_, grown.history_ = self.temperatures_, self.history_
        return self

    def input_layout(self, like: Trials | None = None) -> Layout | None:
        """Return the layout that the model reads, or with front ends that of `like`'s subject."""
        check_is_fitted(self)
        own = like and (self.subject_layouts_ or {}).get(like.groups[0])
        return replace(own, n_times=self.layout_.n_times) if own else self.layout_

    def _readout(self, encoder: Encoder) -> Readout:
        raise NotImplementedError

    def _objective(self, *, fresh: bool) -> Objective:
        """Return what to minimise, for a `fresh` network or for one that is already trained."""
        raise NotImplementedError

    def _fit(self, trials: Trials, y: NDArray[np.intp]) -> None:
        self.built_with_ = {name: getattr(self, name) for name in self._architecture}
        self.built_with_["encoder_params"] = dict(self.encoder_params or {})
        widest = reference_layout(trials)
        self.layout_ = replace(widest, n_times=self._window_length(trials, self._recipe))
        self.subject_layouts_ = None
        if _electrodes_differ(trials) if self.per_subject == "auto" else self.per_subject:
            self.subject_layouts_ = _at_rate_of(_layouts_by_subject(trials), widest)
        trials = self._conform(trials)
        self._check_decision_time()
        seed = self._seed(trials, y)
        with seeded(seed):
            self.module_ = self._build_network()
            within = self.subject_layouts_ is not None
            self._train(
                self._objective(fresh=True), trials, y, self._recipe, seed, within_subjects=within
            )

    def _check_decision_time(self) -> None:
        """Refuse before training, rather than after it, a decision that no window fits in."""
        if self.decision_time is None or encoder_class(self.encoder).any_length:
            return
        if self.layout_.samples(self.decision_time, "decision_time") < self.layout_.n_times:
            raise ValueError(
                f"decision_time={self.decision_time!r} s is shorter than the window of "
                f"{self.layout_.duration(self.layout_.n_times)}. Set window={self.decision_time!r}."
            )

    @property
    def _recipe(self) -> Recipe:
        return encoder_class(self.built_with_["encoder"]).recipe

    @property
    def _width(self) -> int:
        return self.built_with_["width"] or self._recipe.width

    def _build_network(self) -> Network:
        options = self.built_with_["encoder_params"]
        encoder = make_encoder(self.built_with_["encoder"], self.layout_, **options)
        if self.subject_layouts_ is not None:
            encoder.front = fronts = FrontEnds()
            for layout in self.subject_layouts_.values():
                fronts.add(encoder.make_front(layout.n_channels), layout.n_channels)
        network = Network(encoder, self._readout(encoder))
        return network.double() if self._reads_features else network

    def _sampling(self) -> Sampling:
        shortest = self._recipe.shortest_window
        return replace(
            super()._sampling(),
            mode=self.window_mode,
            shortest=shortest and self.layout_.samples(shortest, "The shortest window"),  # type: ignore[arg-type]
            mask_ratio=self.mask_ratio,
            recombination=self.recombination,
        )

    @property
    def _reads_features(self) -> bool:
        """Whether the input is a table of features, which are held as channels of one sample."""
        return self.layout_.n_times == 1

    def _as_trials(self, X: Any, subjects: Any = None) -> Trials:
        is_fitted = hasattr(self, "layout_")
        takes_features = self._reads_features if is_fitted else self.encoder == "linear"
        if takes_features and not holds_trials(X):
            X = check_array(X, allow_nd=True, ensure_all_finite=False, estimator=self)
            if is_fitted and X.shape[1] != self.layout_.n_channels:
                raise ValueError(
                    f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.layout_.n_channels} features as input."
                )
            X = X[:, :, None] if X.ndim == 2 else X
        return super()._as_trials(X, subjects)

    def _read(self, trials: Trials) -> Tensor:
        if self._reads_features:
            return to_tensor(trials, self._device).double()
        return super()._read(trials)

    def _conform(self, trials: Trials) -> Trials:
        if (layouts := self.subject_layouts_) is None:
            return super()._conform(trials)
        groups = trials.groups
        if unknown := sorted(set(groups.tolist()) - set(layouts)):
            who = f"the subjects {unknown}" if trials.has_subject.all() else "trials without an id"
            raise ValueError(
                f"There is no front end for {who}; there are for {list(layouts)}. Give ids with "
                "Trials(X, subjects=...), and train a new subject's with add_subjects(X, y). "
                "Scalp montages that differ can instead be made alike with UnifyMontage."
            )
        members = {group: np.flatnonzero(groups == group) for group in np.unique(groups)}
        return Trials.gather((at, conform(trials[at], layouts[g])) for g, at in members.items())

    def _context(self, trials: Trials) -> dict[str, Tensor]:
        if self.subject_layouts_ is None:
            return super()._context(trials)
        number = {group: i for i, group in enumerate(self.subject_layouts_)}
        subject = torch.tensor([number[group] for group in trials.groups])
        return super()._context(trials) | {"subject": subject}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = self.encoder == "linear"
        return tags


def _electrodes_differ(trials: Trials) -> bool:
    named = {frozenset(map(electrode, t.ch_names)) for t in trials.layouts if t.ch_names}
    return len(named) > 1 or len({layout.n_channels for layout in trials.layouts}) > 1


def _layouts_by_subject(trials: Trials) -> dict[str, Layout]:
    if not trials.has_subject.all():
        raise ValueError(
            "Trials with different electrodes need a front end for each subject, and so an id for "
            "each trial: Trials(X, subjects=...). For scalp EEG, UnifyMontage is the alternative."
        )
    groups = trials.groups
    return {group: trials[groups == group].layouts[0] for group in dict.fromkeys(groups.tolist())}


def _at_rate_of(layouts: dict[str, Layout], shared: Layout) -> dict[str, Layout]:
    return {group: replace(layout, sfreq=shared.sfreq) for group, layout in layouts.items()}
