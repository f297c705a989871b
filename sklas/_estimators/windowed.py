"""Predicting with a fitted network, window by window."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from sklas._data.block import Layout
from sklas._data.checks import chunks
from sklas._data.trials import Trials
from sklas._estimators.base import Decoder
from sklas._signal.scaling import restandardize, standardize, to_tensor
from sklas.nn.network import Network

Windows = tuple[NDArray[np.intp], Tensor, dict[str, Tensor]]

# A batch at predict keeps both its input and its feature maps near the size of a CPU's cache.
_BATCH_SAMPLES, _BATCH_TIMES = 2**21, 2**15


class WindowedDecoder(Decoder):
    """Scores trials with ``module_``, whose window is ``layout_.n_times`` samples long.

    Attributes
    ----------
    module_ : sklas.nn.Network
        The fitted network.
    """

    _live_parameters: ClassVar[tuple[str, ...]] = ("decision_time", "stride", "aggregation")

    stride: float | None
    aggregation: str
    module_: Network

    @property
    def is_time_locked(self) -> bool:
        """Whether the network reads each window's time after the stimulus."""
        return self.module_.encoder.reads_onset

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Return embeddings, averaged over each trial's windows: (n_trials, width)."""
        trials = self.check_input(X)
        return self._mean_over_windows(trials, self._embed)[0]

    def network_inputs(self, X: Any) -> Iterator[Windows]:
        """Yield batches of windows, as ``module_.encode_trials(x, **context)`` takes them.

        Yields
        ------
        trials : ndarray of shape (batch,)
            The trial that each window comes from.
        x : Tensor of shape (batch, n_channels, window)
            Standardised windows, on the model's device.
        context : dict of Tensor
            Values of shape (batch, ...), among them ``onset`` in seconds.
        """
        return self._windows(self.check_input(X))

    def network_candidates(self) -> Any:
        """Return ``classes_`` as ``module_.encode_candidates`` takes them."""
        return self._candidates(self.classes_.tolist())

    def _candidates(self, labels: list[Any]) -> Any:
        raise NotImplementedError

    def _read(self, trials: Trials) -> Tensor:
        """Return trials of one layout as the network takes them: (trials, channels, times)."""
        return standardize(to_tensor(trials, self._device))

    def _context(self, trials: Trials) -> dict[str, Tensor]:
        """Return what the network is told of each trial besides its signal."""
        return {"onset": torch.from_numpy(trials.per_trial(lambda layout: layout.tmin, np.float32))}

    @property
    def _stride(self) -> int:
        if self.stride is None:
            return max(1, self.layout_.n_times // 2)
        return self.layout_.samples(self.stride, "stride")

    def _score(self, trials: Trials, labels: list[Any]) -> NDArray[np.float64]:
        module, inputs = self._ready_module(), self._candidates(labels)
        with torch.no_grad():
            candidates = module.encode_candidates(inputs)
        temperature = self._temperature(self.layout_.n_times)

        def window_scores(x: Tensor, **context: Tensor) -> Tensor:
            logits = module.score(module.encode_trials(x, **context), candidates).double()
            if self.aggregation == "probability":
                return (logits / temperature).softmax(1)
            if self.aggregation == "vote":
                return torch.cat([logits, F.one_hot(logits.argmax(1), len(labels))], 1)
            return logits

        means, _ = self._mean_over_windows(trials, window_scores)
        if self.aggregation == "probability":
            return temperature * np.log(np.maximum(means, 1e-300))
        if self.aggregation == "vote":
            logits, shares = np.hsplit(means, 2)
            return shares + 1e-6 * np.arctan(logits - logits.mean(1, keepdims=True))
        return means

    def _embed(self, x: Tensor, **context: Tensor) -> Tensor:
        return self.module_.embed(self.module_.encode_trials(x, **context))

    def _ready_module(self) -> Network:
        module, device = self.module_, self._device
        if next(module.parameters()).device != device:
            module.to(device)
        return module.eval() if module.training else module

    @torch.no_grad()
    def _mean_over_windows(
        self, trials: Trials, measure: Callable[..., Tensor]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return each trial's mean of ``measure(x, **context)``, and its number of windows."""
        total, counts = None, np.zeros((len(trials), 1))
        for index, x, context in self._windows(trials):
            values = measure(x, **context).cpu().double()
            if total is None:
                total = values.new_zeros(len(trials), values.shape[1])
            total.index_add_(0, torch.from_numpy(index), values)
            np.add.at(counts, index, 1)
        assert total is not None
        return total.numpy() / counts, counts

    def _require_length(self, n_times: int) -> None:
        encoder, layout = self.module_.encoder, self.layout_
        needed = encoder.min_times if encoder.any_length else layout.n_times
        if n_times < needed:
            raise ValueError(
                f"The model needs at least {layout.duration(needed)} of each trial, got "
                f"{layout.duration(n_times)}. Give longer trials or a later decision_time, "
                "or fit with a shorter window."
            )

    def _windows(self, trials: Trials) -> Iterator[Windows]:
        self._ready_module()
        layout, device = self.layout_, self._device
        columns = {name: values.to(device) for name, values in self._context(trials).items()}
        budget = min(_BATCH_SAMPLES, _BATCH_TIMES * layout.n_channels)
        budget *= 1 if device.type == "cpu" else 16
        # Reading may add channels or samples, which count against the budget too.
        growth = _values_per_second(layout) / min(map(_values_per_second, trials.layouts))
        for positions, part in chunks(trials, round(budget / growth)):
            x = self._read(part)
            self._require_length(x.shape[2])
            length = min(x.shape[2], layout.n_times)
            if length == x.shape[2]:
                yield positions, x, {name: values[positions] for name, values in columns.items()}
                continue
            # A last window ends with the trial, so that no sample goes unread.
            room = x.shape[2] - length
            starts, windows = np.r_[0 : room : self._stride, room], x.unfold(2, length, 1)
            n_items, batch_size = len(x) * len(starts), max(1, budget // (x.shape[1] * length))
            for first in range(0, n_items, batch_size):
                items = np.arange(first, min(first + batch_size, n_items))
                rows, steps = np.divmod(items, len(starts))
                context = {name: values[positions[rows]] for name, values in columns.items()}
                delays = starts[steps] / (layout.sfreq or 1.0)
                context["onset"] += torch.from_numpy(delays).to(context["onset"])
                yield positions[rows], restandardize(windows[rows, :, starts[steps]]), context


def _values_per_second(layout: Layout) -> float:
    return layout.n_channels * (layout.sfreq or 1.0)
