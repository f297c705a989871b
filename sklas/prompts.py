"""Sentences for classes: the templates of Language as Supervision, and helpers that fill them.

Each task has five templates for training, and five short ones that the paper keeps out of
training to test whether a model copes with new wording. Its configuration P0 is
``fill(labels, MOTOR_IMAGERY[0])``; P2, a draw for each sample, is ``fill(labels, MOTOR_IMAGERY)``.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from sklas._text.sentences import fill_templates

MOTOR_IMAGERY = (
    "The participant is imagining repetitive flexion and extension of the {label}.",
    "The person is performing motor imagery of moving the {label}.",
    "This EEG corresponds to imagined flexion and extension of the {label}.",
    "The participant is mentally rehearsing repetitive movement of the {label}.",
    "The intended action is flexion and extension of the {label}, imagined without physical "
    "movement.",
)
SSVEP = (
    "A neural SSVEP signal at {label} Hz.",
    "A {label}-Hz SSVEP.",
    "SSVEP signal, frequency {label} Hz.",
    "Steady-state visual evoked potential at {label} Hz.",
    "The neural response SSVEP corresponds to a {label}-Hz rhythm",
)
SPEECH = (
    "The participant is speaking the word: {label}.",
    "This sEEG recording corresponds to the spoken word: {label}.",
    "The intended speech content is: {label}.",
    "The neural activity was recorded while the participant said: {label}.",
    "The target speech label for this intracranial neural signal is: {label}.",
)


def _held_out(first: str, topic: str) -> tuple[str, ...]:
    frames = ("Brain activity for", "A recording of", "Neural data showing", "A trial of")
    return (first, *(f"{frame} {topic}." for frame in frames))


MOTOR_IMAGERY_HELD_OUT = _held_out(
    "an EEG of imagined {label} motion.", "imagined {label} movement"
)
SSVEP_HELD_OUT = _held_out("An EEG response at {label} Hz.", "a {label} Hz flicker")
SPEECH_HELD_OUT = _held_out("An sEEG response for spoken {label}.", "the spoken word {label}")


def fill(labels: Iterable[Any], templates: str | Sequence[str]) -> dict[Any, Any]:
    """Make ``prompts``, in sorted order, from labels and one template or several.

    Parameters
    ----------
    labels : iterable, or mapping from label to the words for it
        Repeats are fine, so ``y`` will do. Underscores in labels become spaces.
    templates : str or sequence of str
        Each has ``{label}`` in it.

    Examples
    --------
    >>> fill(["right_hand", "feet"], "Moving the {label}.")
    {'feet': 'Moving the feet.', 'right_hand': 'Moving the right hand.'}
    """
    if not isinstance(labels, Mapping):
        labels = {k: str(k).replace("_", " ") for k in np.unique(list(labels)).tolist()}
    filled = {label: fill_templates(templates, labels[label]) for label in sorted(labels)}
    return {k: texts[0] if isinstance(templates, str) else texts for k, texts in filled.items()}


def from_frequencies(
    freqs: ArrayLike, phases: ArrayLike | None = None, templates: str | Sequence[str] = SSVEP[0]
) -> tuple[NDArray[np.str_], dict[str, Any]]:
    """Make labels and prompts for SSVEP.

    Parameters
    ----------
    freqs : array-like of shape (n,)
        The frequency in Hz of each trial, or of each class.
    phases : array-like of shape (n,), optional
        The phases in degrees.
    templates : str or sequence of str
        Each has ``{label}`` for the frequency.

    Returns
    -------
    labels : ndarray of str of shape (n,)
        Such as ``"9.25 Hz"``. The phase is added only where classes share a frequency.
    prompts : dict
        From label to sentence, in sorted order.

    Examples
    --------
    >>> from_frequencies([8, 8], [90, 90])[1]
    {'8.0 Hz': 'A neural SSVEP signal at 8.0 Hz, with phase 90 degrees.'}
    """
    rates = np.asarray(freqs, dtype=float).round(4)
    if rates.ndim != 1 or not (np.isfinite(rates) & (rates > 0)).all():
        raise ValueError(f"freqs must be a list of positive frequencies in Hz, got {freqs!r}.")
    angles: Any = (
        [None] * len(rates) if phases is None else np.round(np.asarray(phases, float), 2).tolist()
    )
    if np.shape(angles) != rates.shape:
        raise ValueError(f"phases must have one value in degrees for each of {len(rates)} freqs.")
    pairs = list(zip(rates.tolist(), angles, strict=True))
    shares_frequency = len(set(pairs)) > len(set(rates))
    names, prompts = {}, {}
    for freq, phase in set(pairs):
        names[freq, phase] = name = f"{freq} Hz" + (f" {phase:g} deg" if shares_frequency else "")
        texts = fill_templates(templates, freq)
        if phase is not None:
            texts = [f"{text.rstrip('.')}, with phase {phase:g} degrees." for text in texts]
        prompts[name] = texts[0] if isinstance(templates, str) else texts
    return np.array([names[pair] for pair in pairs]), dict(sorted(prompts.items()))


def shuffled(
    prompts: Mapping[Any, Any], among: Iterable[Any] | None = None, random_state: Any = None
) -> dict[Any, Any]:
    """Give each class another's description: the control for whether meaning matters.

    Parameters
    ----------
    prompts : mapping
        From label to sentence.
    among : iterable, optional
        The labels that swap, such as the training classes; by default all.
    random_state : int, RandomState or None
    """
    chosen = set(prompts if among is None else among)
    labels = [label for label in prompts if label in chosen]
    if len(labels) < max(2, len(chosen)):
        raise ValueError("Shuffling needs two or more labels, all of them keys of prompts.")
    cycle = [labels[i] for i in check_random_state(random_state).permutation(len(labels))]
    return {**prompts} | {label: prompts[cycle[i - 1]] for i, label in enumerate(cycle)}
