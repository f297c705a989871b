"""Euclidean alignment."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklas._data.block import Layout
from sklas._data.channels import electrode
from sklas._data.checks import as_trials, chunks, conform, in_order_of, reference_layout
from sklas._data.trials import Trials
from sklas.preprocessing._base import TrialTransformer, apply_in_chunks


class EuclideanAlignment(TrialTransformer):
    """Whiten each subject's trials by that subject's mean covariance. No labels are read.

    A subject seen in ``fit`` keeps the reference found then. A new subject's is estimated from
    their trials in the call to ``transform``, so their predictions depend on each other: say so
    when you report them. Trials without ids count as one subject, which is new in each call,
    unless there are too few of them for a reference; then that of ``fit`` serves.

    Do not use it where the label belongs to the subject, as in a diagnosis: it removes the signal.

    Attributes
    ----------
    references_ : dict
        From each subject in ``fit`` to their layout and whitening matrix (channels, channels).

    References
    ----------
    He and Wu, "Transfer learning for brain-computer interfaces: a Euclidean space data alignment
    approach", 2020.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"subjects": True}
    __metadata_request__transform: ClassVar[dict[str, bool]] = {"subjects": True}

    def fit(self, X: Any, y: Any = None, subjects: ArrayLike | None = None) -> Self:
        """Find the reference of each subject in `X`, or in `subjects` of shape (n_trials,)."""
        trials = as_trials(X, subjects=subjects)
        self.layout_ = reference_layout(trials)
        self.references_ = {
            group: (own.layouts[0], _whitener(conform(own, own.layouts[0])))
            for group, _, own in _by_subject(trials)
        }
        return self

    def fit_transform(self, X: Any, y: Any = None, subjects: ArrayLike | None = None) -> Trials:
        """Find each subject's reference, and align their trials by it."""
        trials = as_trials(X, subjects=subjects)
        return self.fit(trials)._align(trials, self.references_)

    def transform(self, X: Any, subjects: ArrayLike | None = None) -> Trials:
        """Align an array of shape (n_trials, n_channels, n_times), ``Epochs`` or ``Trials``."""
        return self._align(self._as_trials(X, subjects), None)

    def input_layout(self, like: Trials | None = None) -> Layout | None:
        """Return the layout in ``fit`` of the first subject in `like`, or else the usual one."""
        reference = like and getattr(self, "references_", {}).get(like.groups[0])
        return reference[0] if reference else super().input_layout()

    def _align(self, trials: Trials, references: dict[str, Any] | None) -> Trials:
        aligned = []
        for group, positions, own in _by_subject(trials):
            layout, whitener = references[group] if references else self._reference(group, own)
            aligned.append(
                (positions, _multiply(whitener, conform(own, replace(layout, sfreq=None))))
            )
        return in_order_of(Trials.gather(aligned), self.input_layout())

    def _reference(self, group: str, trials: Trials) -> tuple[Layout, NDArray[Any]]:
        fitted = getattr(self, "references_", {}).get(group)
        is_few = len(trials) < _FEWEST_TRIALS
        if fitted and (is_few or trials.has_subject.all()):
            return fitted
        if is_few:
            raise ValueError(
                f"Aligning the new subject {group!r} takes at least {_FEWEST_TRIALS} trials of "
                f"mixed classes, got {len(trials)}. Pass more at once, or first fit this step "
                "alone on that subject's unlabelled trials."
            )
        layout, fitted_layout = trials.layouts[0], getattr(self, "layout_", None)
        # Whitening mixes channels, so those that the fit lacked must go before it, not after.
        if fitted_layout and set() < _electrodes(fitted_layout) < _electrodes(layout):
            layout = fitted_layout
        return layout, _whitener(conform(trials, layout))


# With fewer, the reference is mostly the trials' own classes, and whitening erases them.
_FEWEST_TRIALS = 6


def _electrodes(layout: Layout) -> set[str]:
    return set(map(electrode, layout.ch_names or ()))


def _by_subject(trials: Trials) -> Iterator[tuple[str, NDArray[np.intp], Trials]]:
    groups = trials.groups
    for group in np.unique(groups).tolist():
        positions = np.flatnonzero(groups == group)
        yield group, positions, trials[positions]


def _whitener(trials: Trials) -> NDArray[Any]:
    from pyriemann.geometry.base import invsqrtm  # Importing pyRiemann loads pyplot.

    size = trials.layouts[0].n_channels
    total = np.zeros((size, size))
    for _, part in chunks(trials):
        data = _centred(np.asarray(part, dtype=float))
        total += (data @ data.swapaxes(1, 2)).sum(0) / data.shape[2]
    power = np.trace(total) / size or 1.0
    # The ridge keeps a direction that the data lack, as after an average reference, near zero.
    return invsqrtm(total / power + 1e-6 * np.eye(size)) * np.sqrt(len(trials) / power)


def _multiply(matrix: NDArray[Any], trials: Trials) -> Trials:
    return trials.map(
        lambda part: part.with_data(apply_in_chunks(part, lambda x: matrix @ _centred(x)))
    )


def _centred(data: NDArray[Any]) -> NDArray[Any]:
    return data - data.mean(-1, keepdims=True)
