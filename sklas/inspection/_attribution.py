"""Which channels, times, frequencies and words a network's score rests on."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import torch
from captum.attr import Saliency
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from sklas._data.block import Layout
from sklas.inspection._fitted import columns_of, decoder_with
from sklas.inspection._paths import TOLERANCE, Path, completeness_gap, integrate
from sklas.inspection._words import Sentence, attribute_words, reads_words

_SAMPLES_AT_ONCE = 2**20
_NOISE_SD = 0.1


@dataclass(frozen=True, eq=False)
class Attribution:
    """The share of each part of the input in a class's score.

    Attributes
    ----------
    signal : ndarray of shape (n_trials, n_channels, n_times)
        Signed, in units of the score. For saliency, the size of the gradient.
    spectrum : ndarray of shape (n_trials, n_channels, n_freqs)
        The same, split by frequency instead of time. For Integrated Gradients both have one sum.
    freqs : ndarray of shape (n_freqs,)
        In Hz, or in cycles per sample if the rate is unknown.
    labels : ndarray of shape (n_trials,)
        The class whose score is explained in each trial.
    layout : Layout
        The channels, rate and times, as the network reads them.
    gap : float or None
        The completeness gap: by how much the attributions miss the change in score from the
        baseline, summed over windows, as a share of that change. None for saliency.
    baseline : str or None
        ``"zero"`` or ``"noise"``.
    words : dict
        From each label to its sentences, each a list of (word, signed attribution).
    word_gap : float or None
        The completeness gap of `words`.
    """

    signal: NDArray[np.float32]
    spectrum: NDArray[np.float32]
    freqs: NDArray[Any]
    labels: NDArray[Any]
    layout: Layout
    gap: float | None = None
    baseline: str | None = None
    words: dict[Any, list[Sentence]] = field(default_factory=dict)
    word_gap: float | None = None

    @property
    def times(self) -> NDArray[Any]:
        """Seconds after the stimulus, or samples if the rate is unknown: (n_times,)."""
        return self.layout.tmin + np.arange(self.signal.shape[2]) / (self.layout.sfreq or 1)

    @property
    def by_channel(self) -> NDArray[Any]:
        """The mean size of the attribution, of shape (n_channels,)."""
        return self.by_time.mean(1)

    @property
    def by_time(self) -> NDArray[Any]:
        """The mean size of the attribution, of shape (n_channels, n_times)."""
        return np.abs(self.signal).mean(0)

    @property
    def by_frequency(self) -> NDArray[Any]:
        """The mean size of the attribution, of shape (n_channels, n_freqs)."""
        return np.abs(self.spectrum).mean(0)

    def of(self, label: Any) -> Attribution:
        """Return the part that explains one class. The gaps remain those of the whole."""
        if label not in self.labels.tolist():
            known = np.unique(self.labels).tolist()
            raise ValueError(f"No trial explains {label!r}. The labels are {known}.")
        own = self.labels == label
        words = {key: value for key, value in self.words.items() if key == label}
        arrays = {name: getattr(self, name)[own] for name in ("signal", "spectrum", "labels")}
        return replace(self, words=words, **arrays)


def integrated_gradients(
    estimator: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    words: bool = True,
    baseline: str = "auto",
    n_steps: int = 64,
    random_state: int = 0,
) -> Attribution:
    """Attribute a class's score to the signal and to the words, each with the other held fixed.

    For the signal, ``A = (x − x⁰) · mean ∂score/∂x`` along the line from a baseline x⁰ to the
    standardised window x, averaged over a trial's windows. For the words, the line starts from
    padding tokens, and the score is the mean over the class's trials.

    Parameters
    ----------
    estimator : fitted network estimator, or a pipeline or search that ends in one
    X : Trials, mne.Epochs or array of shape (n_trials, n_channels, n_times)
        Trials of one montage and length. Time and memory grow with their number.
    y : array-like of shape (n_trials,), optional
        The class to explain in each trial; by default the predicted one.
    words : bool, default=True
        Attribute the words too, if the score is a cosine with a text model's output. It is not for
        ``CLSClassifier``, the harmonic encoder, or a text encoder that is random or a function.
    baseline : {"auto", "zero", "noise"}, default="auto"
        Silence, or white noise at a tenth of the signal's SD. A network that ignores scale jumps
        on leaving silence, where no gradient sees it; ``"auto"`` then takes noise.
    n_steps : int, default=64
        Points on the line. More are added where needed for a gap under 5%; a larger one warns.
    random_state : int, default=0
        The seed of the noise.

    Returns
    -------
    Attribution

    References
    ----------
    Sundararajan, Taly and Yan, "Axiomatic attribution for deep networks", 2017.
    """
    if baseline not in ("auto", "zero", "noise"):
        raise ValueError(f'baseline must be "auto", "zero" or "noise", got {baseline!r}.')
    if not isinstance(n_steps, Integral) or n_steps < 2:
        raise ValueError(f"n_steps must be a whole number from 2 up, got {n_steps!r}.")
    scorer = _Scorer(estimator, X, y)
    generator = torch.Generator().manual_seed(random_state)

    def follow(batch: _Batch, kind: str, **limits: int) -> Path:
        start = torch.zeros_like(batch.x)
        if kind == "noise":
            start += _NOISE_SD * torch.randn(start.shape, generator=generator).to(start)
        sizes = {"n_steps": n_steps, "batch_size": _SAMPLES_AT_ONCE // batch.x[0].numel()}
        return integrate(scorer, batch.x, start, batch.arguments, **sizes, **limits)

    if baseline == "auto":
        trial_run = follow(next(scorer.batches(most=4)), "zero", most_splits=4)
        baseline = "zero" if completeness_gap([trial_run]) < TOLERANCE else "noise"
    paths = [follow(batch, baseline) for batch in scorer.batches()]
    result = scorer.assemble([(p.step * p.gradient, _by_frequency(p)) for p in paths])
    result = replace(result, gap=_checked_gap(paths, "signal"), baseline=baseline)
    return _with_words(result, scorer, n_steps) if words and reads_words(scorer.decoder) else result


def saliency(estimator: Any, X: Any, y: ArrayLike | None = None) -> Attribution:
    """Return the size of the gradient of the predicted class's score with respect to the input.

    Parameters
    ----------
    estimator, X
        As for :func:`integrated_gradients`.
    y : array-like of shape (n_trials,), optional
        The true labels. If given, only the trials that are classified correctly are kept.

    Returns
    -------
    Attribution
    """
    scorer = _Scorer(estimator, X, None)
    method = Saliency(scorer)
    gradients = [
        method.attribute(x.clone().requires_grad_(), abs=False, additional_forward_args=arguments)
        for _, _, x, arguments in scorer.batches()
    ]
    result = scorer.assemble([(g.abs(), torch.fft.rfft(g, norm="ortho").abs()) for g in gradients])
    if y is None:
        return result
    right = scorer.columns == columns_of(scorer.decoder, y, len(scorer.columns))
    if not right.any():
        raise ValueError("No trial is classified correctly. Leave out y to keep them all.")
    arrays = {name: getattr(result, name)[right] for name in ("signal", "spectrum", "labels")}
    return replace(result, **arrays)


class _Batch(NamedTuple):
    trials: NDArray[np.intp]
    starts: NDArray[np.intp]
    x: Tensor
    arguments: tuple[Tensor, ...]


class _Scorer:
    """One class's score for each window, as a function that captum can differentiate."""

    def __init__(self, estimator: Any, X: Any, y: ArrayLike | None) -> None:
        self.decoder, X = decoder_with("network_inputs", estimator, X)
        trials = self.decoder.check_input(X)
        if len({(t.ch_names, t.n_channels, t.n_times, t.tmin) for t in trials.layouts}) > 1:
            raise ValueError(
                "These trials differ in channels or times, so their attributions share no axes. "
                "Explain one subject or dataset at a time, as in X[X.subjects == 1]."
            )
        # PRIME reads its own montage and rate; per-subject front ends read the subject's.
        is_private = getattr(self.decoder, "subject_layouts_", None) is not None
        given, self.module = trials.layouts[0], self.decoder.module_
        self.layout = given if is_private else replace(self.decoder.layout_, tmin=given.tmin)
        self.columns = columns_of(
            self.decoder, self.decoder.predict(X) if y is None else y, len(trials)
        )
        self.inputs = list(self.decoder.network_inputs(X))
        self.names = list(self.inputs[0][2])
        with torch.no_grad():
            self.candidates = self.module.encode_candidates(self.decoder.network_candidates())

    def __call__(self, x: Tensor, columns: Tensor, *context: Tensor) -> Tensor:
        scores = self.module.score(self.encode(x, *context), self.candidates)
        return scores.gather(1, columns[:, None])[:, 0]

    def encode(self, x: Tensor, *context: Tensor) -> Any:
        return self.module.encode_trials(x, **dict(zip(self.names, context, strict=True)))

    def batches(self, most: int | None = None) -> Iterator[_Batch]:
        for trials, x, context in self.inputs:
            delays = context["onset"].cpu().double().numpy() - self.layout.tmin
            starts = np.round(delays * (self.layout.sfreq or 1)).astype(np.intp)
            columns = torch.from_numpy(self.columns[trials]).to(x.device)
            arguments = tuple(values[:most] for values in (columns, *context.values()))
            yield _Batch(trials[:most], starts[:most], x[:most], arguments)

    def assemble(self, maps: list[tuple[Tensor, Tensor]]) -> Attribution:
        """Average each trial's windows, from each batch's maps over time and over frequency."""
        n_trials, length = len(self.columns), maps[0][0].shape[2]
        last_start = max(int(batch.starts.max()) for batch in self.batches())
        layout = replace(self.layout, n_times=last_start + length)
        signal = np.zeros((n_trials, layout.n_channels, layout.n_times), np.float32)
        spectrum = np.zeros((n_trials, layout.n_channels, length // 2 + 1), np.float32)
        n_windows = np.bincount(np.concatenate([trials for trials, _, _ in self.inputs]))
        for batch, tensors in zip(self.batches(), maps, strict=True):
            arrays = (each[:, : layout.n_channels].cpu().numpy() for each in tensors)
            for trial, start, by_time, by_frequency in zip(*batch[:2], *arrays, strict=True):
                signal[trial, :, start : start + length] += by_time / n_windows[trial]
                spectrum[trial] += by_frequency / n_windows[trial]
        freqs = np.fft.rfftfreq(length, 1 / (layout.sfreq or 1))
        return Attribution(signal, spectrum, freqs, self.decoder.classes_[self.columns], layout)


def _by_frequency(path: Path) -> Tensor:
    """Split ``Σ step · gradient`` over frequencies, by Parseval's theorem."""
    step, gradient = (torch.fft.rfft(each, norm="ortho") for each in (path.step, path.gradient))
    shares = (step.conj() * gradient).real
    shares[..., 1 : (path.step.shape[-1] + 1) // 2] *= 2  # These stand for their mirror images too.
    return shares


def _with_words(result: Attribution, scorer: _Scorer, n_steps: int) -> Attribution:
    with torch.no_grad():
        batches = list(scorer.batches())
        embeddings = torch.cat([scorer.encode(b.x, *b.arguments[1:]) for b in batches])
        columns = torch.cat([batch.arguments[0] for batch in batches])
    means = {k: embeddings[columns == k].mean(0, keepdim=True) for k in columns.unique().tolist()}
    words, paths = attribute_words(scorer.decoder, means, n_steps)
    return replace(result, words=words, word_gap=_checked_gap(paths, "words"))


def _checked_gap(paths: list[Path], side: str) -> float:
    gap = completeness_gap(paths)
    if not gap < TOLERANCE:
        warnings.warn(
            f"The attributions to the {side} miss the change in score by {gap:.0%}, so do not "
            "rely on them. Raise n_steps, or for the signal try another baseline.",
            stacklevel=3,
        )
    return gap
