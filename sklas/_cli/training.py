"""What ``evaluate`` and ``fit`` share: from options to labelled trials and an unfitted decoder.

torch is imported late, so that listing events does not wait for it.
"""

from __future__ import annotations

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from sklas._cli.classes import Classes, read_classes
from sklas._cli.console import say
from sklas._cli.cutting import aligned, cut_trials, refuse_copies
from sklas._cli.output import check_writable, print_table
from sklas._cli.preparation import Preparation, describe, plan
from sklas._cli.recording import Recording
from sklas._cli.sources import open_recordings, require_subjects
from sklas._data.trials import Trials
from sklas._text.flicker import read_flicker

_BAND, _FLICKER_BAND = (0.3, 40.0), (4.0, 90.0)


@dataclass(frozen=True, eq=False)
class Problem:
    """Labelled trials, and the decoder to train on them.

    Attributes
    ----------
    X, index
        As from ``cut_trials``.
    frequencies : dict
        From each label whose description states a flicker frequency to that frequency in Hz.
    """

    X: Trials
    index: pd.DataFrame
    classes: Classes
    preparation: Preparation
    frequencies: dict[str, float]
    decoder: Any

    @property
    def y(self) -> NDArray[Any]:
        """The labels, of shape (n_trials,)."""
        return self.index["label"].to_numpy(dtype=str)

    def __str__(self) -> str:
        counts = self.index[["subject", "file"]].nunique()
        sizes = " in ".join(f"{n} {what}{'s' * (n > 1)}" for what, n in counts.items())
        return f"{len(self.X)} trials from {sizes}: {self.preparation}."


def load_problem(options: Namespace, outputs: list[Path]) -> Problem | None:
    """Read and cut the recordings. Without classes, list their events and return None."""
    classes = read_classes(options)
    recordings = open_recordings(options)
    if classes is None:
        _list_events(recordings)
        return None
    require_subjects(recordings)
    for path in outputs:
        check_writable(path, [options.class_table, *(each.name for each in recordings)])
    frequencies = _flicker_frequencies(classes, options.encoder)
    preparation = plan(recordings, classes, options, _FLICKER_BAND if frequencies else _BAND)
    decoder = _decoder(classes, options, "harmonic" if frequencies else "eegnet")
    X, index = cut_trials(recordings, preparation)
    refuse_copies(X, index)
    if preparation.align:
        X = aligned(X, index["label"])
    if empty := sorted(set(classes.prompts) - set(index["label"])):
        raise ValueError(f"{describe(recordings)}: no trial of {empty} is left. Lower --tmax.")
    problem = Problem(X, index, classes, preparation, frequencies, decoder)
    say(str(problem))
    return problem


def _list_events(recordings: list[Recording]) -> None:
    events = pd.concat([each.events.assign(file=each.name) for each in recordings])
    if events.empty:
        raise ValueError(
            f"{describe(recordings)}: there are no annotations or triggers, so no trials can be "
            "cut. Export the recordings with their events."
        )
    columns = {
        "count": ("onset", "size"),
        "files": ("file", "nunique"),
        "seconds": ("duration", "median"),
    }
    print_table(events.groupby("event", as_index=False).agg(**columns).round(3))
    say('Choose the classes, with --class EVENT="A sentence that describes it." for each.')


def _flicker_frequencies(classes: Classes, encoder: str | None) -> dict[str, float]:
    """Return the frequencies in the descriptions, if two or more state one."""
    found = {}
    for label, texts in classes.prompts.items():
        try:
            found[label] = read_flicker(tuple(texts)).freq
        except ValueError as error:
            if encoder is None:
                raise ValueError(f"{error} If it is no flicker, give --encoder eegnet.") from error
    frequencies = {label: freq for label, freq in found.items() if freq}
    return frequencies if len(frequencies) > 1 else {}


def _decoder(classes: Classes, options: Namespace, usual_encoder: str) -> Any:
    from sklas import LaSClassifier
    from sklas._training.runtime import resolve_device
    from sklas.nn.encoders import encoder_class

    decoder = LaSClassifier(
        options.encoder or usual_encoder,
        prompts=classes.prompts,
        max_epochs=options.epochs,
        device=options.device,
        random_state=options.seed,
        verbose=False,
    )
    if options.text_encoder:
        decoder.text_encoder = options.text_encoder
    # A mistyped name should not wait for every file to be cut.
    encoder_class(decoder.encoder)
    resolve_device(options.device)
    return decoder
