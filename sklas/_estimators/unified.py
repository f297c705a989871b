"""The input side of EEG-PRIME: any montage, rate and length, read as 65 channels at 200 Hz."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from sklas._data.block import Layout
from sklas._data.channels import electrode
from sklas._data.checks import as_trials, chunks, named_like, with_names
from sklas._data.montage import TEMPLATE, TEMPLATE_SFREQ, unification_matrix, used_channels
from sklas._data.trials import Trials
from sklas._estimators.network import NetworkDecoder
from sklas._signal.resampling import resample
from sklas._signal.scaling import restandardize, standardize, to_tensor
from sklas.nn.prime.sizes import MAX_TOKENS, TOKEN_SAMPLES

LONGEST_WINDOW = MAX_TOKENS * TOKEN_SAMPLES / TEMPLATE_SFREQ


class UnifiedDecoder(NetworkDecoder):
    """A network that unifies montages and rates as it reads, so data on disk can stay there.

    Attributes
    ----------
    source_layout_ : Layout or None
        If all training trials were alike, their layout, which bare arrays are then taken to have.
    dataset_layouts_ : dict
        From each dataset to the layout of its first trials.
    """

    ch_names: Sequence[str] | None
    source_layout_: Layout | None
    dataset_layouts_: Mapping[Any, Layout] = MappingProxyType({})

    @property
    def unifies_montages(self) -> bool:
        """True: any montage and rate can be read."""
        return True

    def input_layout(self, like: Trials | None = None) -> Layout | None:
        """Return the layout of the trials in ``fit``, or of those from the dataset of `like`."""
        check_is_fitted(self)
        dataset = like and like.datasets[0]
        if dataset is None and None not in self.dataset_layouts_ and self.source_layout_:
            dataset = self.source_layout_.dataset
        return self.dataset_layouts_.get(dataset, self.source_layout_)

    def _as_trials(self, X: Any, subjects: Any = None) -> Trials:
        source = getattr(self, "source_layout_", None)
        trials = with_names(
            as_trials(X, sfreq=self.sfreq, subjects=subjects, like=source), self.ch_names
        )
        if source is None:
            return trials

        def like_source(part: Trials) -> Trials:
            part = named_like(part, source)
            # Epochs and streams name no dataset. With the same electrodes, it is the one known.
            is_unnamed = part.dataset is None and source.dataset is not None
            if is_unnamed and _electrodes_used(part.layout) == _electrodes_used(source):
                part = part.with_layout(dataset=source.dataset)
            return part.with_layout(sfreq=part.sfreq or source.sfreq)

        return trials.map(like_source)

    def _fit_layout(self, trials: Trials) -> Trials:
        """Set the window from the trials, and return them as the model reads them."""
        if self.window is not None and self.window > LONGEST_WINDOW:
            raise ValueError(f"window can be at most {LONGEST_WINDOW:g} s, got {self.window!r}.")
        self.source_layout_ = None
        self._note_layouts(trials)
        starts = {layout.tmin for layout in trials.layouts}
        tmin = starts.pop() if len(starts) == 1 else 0.0
        trials = self._conform(trials)
        longest = max(self._read(part[0]).shape[2] for _, part in trials.by_layout())
        template = Layout(len(TEMPLATE), longest, TEMPLATE_SFREQ, TEMPLATE, tmin)
        window = template.samples(self.window or LONGEST_WINDOW, "window")
        self.layout_ = replace(template, n_times=min(longest, window))
        return trials

    def _note_layouts(self, trials: Trials) -> None:
        if len({(each.ch_names, each.sfreq, each.dataset) for each in trials.layouts}) == 1:
            self.source_layout_ = trials.layouts[0]
        firsts = {layout.dataset: layout for layout in reversed(trials.layouts)}
        self.dataset_layouts_ = {**self.dataset_layouts_, **firsts}

    def _conform(self, trials: Trials) -> Trials:
        return trials.map(_in_name_order).map(_without_padding)

    def _read(self, trials: Trials) -> Tensor:
        layout = trials.layout
        matrix = unification_matrix(layout)
        used = used_channels(layout)
        x = standardize(to_tensor(trials if len(used) == layout.n_channels else trials[:, used]))
        x = torch.from_numpy(resample(x.numpy(), layout.rate(type(self).__name__), TEMPLATE_SFREQ))
        mixing = torch.from_numpy(matrix[:, used]).to(self._device, torch.float32)
        return restandardize(mixing @ x.to(mixing))


def _electrodes_used(layout: Layout) -> set[Any]:
    names = layout.ch_names or [str(position) for position in layout.positions or ()]
    return {electrode(names[column]) for column in used_channels(layout)}


def _in_name_order(trials: Trials) -> Trials:
    """Sort the channels, so that rounding cannot depend on the order in which they came."""
    names = trials.layout.ch_names
    return trials if names is None else trials[:, sorted(names)]


def _without_padding(trials: Trials) -> Trials:
    """Cut off samples at either end that are zero in every channel."""
    if trials.on_disk or all(
        np.asarray(end).any((1, 2)).all() for end in (trials[..., :1], trials[..., -1:])
    ):
        return trials
    live: NDArray[Any] = np.concatenate([np.asarray(part).any(1) for _, part in chunks(trials)])
    spans = np.stack([live.argmax(1), live.shape[1] - live[:, ::-1].argmax(1)], 1)
    distinct, which = np.unique(spans, axis=0, return_inverse=True)
    members = (np.flatnonzero(which.ravel() == number) for number in range(len(distinct)))
    return Trials.gather(
        (at, trials[at, :, a:b]) for at, (a, b) in zip(members, distinct, strict=True)
    )
