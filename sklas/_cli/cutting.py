"""Filtering continuous recordings, and then cutting them into trials."""

from __future__ import annotations

import hashlib
from typing import Any

import mne
import numpy as np
import pandas as pd

import sklas
from sklas._cli.console import blaming, say
from sklas._cli.preparation import Preparation, describe
from sklas._cli.recording import Recording, reading
from sklas._data.trials import Trials

# How EEGLAB and BrainVision mark the place where a recording was cut or paused.
_BREAKS = ("boundary", "New Segment")


def cut_trials(
    recordings: list[Recording], preparation: Preparation
) -> tuple[Trials, pd.DataFrame]:
    """Cut every recording alike, holding one at a time in memory.

    Returns
    -------
    X : Trials
    index : DataFrame
        For each trial its ``file``, ``subject``, ``onset`` in seconds, ``event`` and ``label``.
    """
    parts, tables = [], []
    for recording in recordings:
        events = _trial_events(recording, preparation)
        if events.empty:
            say(f"{recording.name}: skipped, as it has none of the events.")
            continue
        with blaming(recording.name):
            trials, kept = _cut(recording, events, preparation)
        if n_lost := len(events) - len(kept):
            say(
                f"{recording.name}: {n_lost} of {len(events)} trials left out, as they pass an end "
                "of the recording, a break in it or a span marked bad."
            )
        parts.append(trials.with_subjects(recording.subject or recording.name))
        tables.append(kept.assign(file=recording.name, subject=recording.subject or ""))
    if not parts:
        raise ValueError(
            f"{describe(recordings)}: none of the events {list(preparation.labels)} occurs. "
            "Run sklas evaluate on the files alone to list their events."
        )
    X, index = Trials.concat(parts), pd.concat(tables, ignore_index=True)
    return X, index[["file", "subject", "onset", "event", "label"]]


def refuse_copies(X: Trials, index: pd.DataFrame) -> None:
    """Refuse a recording that is there twice, since a model would be tested on its training set."""
    seen: dict[bytes, str] = {}
    for position, name in index["file"].drop_duplicates().items():
        first_trial = np.asarray(X[int(position)])
        earlier = seen.setdefault(hashlib.sha256(first_trial.tobytes()).digest(), name)
        if earlier != name:
            raise ValueError(f"{name}: this holds the same signal as {earlier}. Leave one out.")


def aligned(X: Trials, labels: pd.Series) -> Trials:
    """Align each subject. Trials cut at an event without a class have the label ``""``."""
    for subject, own in labels.groupby(X.groups):
        if own.nunique() == 1 and own.iloc[0]:
            raise ValueError(
                f"--align would erase {own.iloc[0]!r}, the only class of subject {subject}. Give "
                "recordings that hold the others too, or fit without it."
            )
    return sklas.preprocessing.EuclideanAlignment().transform(X)


def _trial_events(recording: Recording, preparation: Preparation) -> pd.DataFrame:
    """Return the events with ``label`` and ``sample``. Of one class on one sample, one is kept."""
    labels = pd.DataFrame(preparation.labels.items(), columns=["event", "label"])
    events = labels.merge(recording.events)
    events["sample"] = np.round(events["onset"] * preparation.sfreq).astype(int)
    return events.drop_duplicates(["label", "sample"]).sort_values("onset", kind="stable")


def _cut(
    recording: Recording, events: pd.DataFrame, preparation: Preparation
) -> tuple[Trials, pd.DataFrame]:
    tmin, tmax, sfreq = preparation.tmin, preparation.tmax, preparation.sfreq
    span = f"{tmin:g} to {tmax:g} s"
    if max(tmax - tmin, abs(tmin)) > recording.raw.duration:
        raise ValueError(
            f"trials from {span} do not fit in its {recording.raw.duration:g} s. Times are in "
            "seconds: check --tmin and --tmax."
        )
    raw = _filtered(recording, preparation)
    samples = raw.first_samp + events["sample"].to_numpy()
    if (together := pd.Series(samples).duplicated(keep=False).to_numpy()).any():
        clash = events[together][:2]
        raise ValueError(
            f"the events {clash['event'].tolist()} both start at {clash['onset'].iloc[0]:g} s, so "
            "that trial has two labels. Use events that exclude each other."
        )
    first = round(tmin * sfreq)
    last = first + round((tmax - tmin) * sfreq) - 1
    marks = np.column_stack([samples, np.zeros_like(samples), np.ones_like(samples)])
    options = {"baseline": None, "proj": False, "preload": True, "verbose": "error"}
    epochs = mne.Epochs(raw, marks, tmin=first / sfreq, tmax=last / sfreq, **options)
    if not len(epochs):
        raise ValueError(
            f"every trial from {span} passes an end of the recording or overlaps a span marked "
            "bad. Shorten the trials, or leave the file out."
        )
    trials = Trials(
        epochs.get_data(copy=False).astype(np.float32),
        sfreq=sfreq,
        ch_names=preparation.channels,
        tmin=epochs.tmin,
        positions=[channel["loc"][:3] for channel in epochs.info["chs"]],
    )
    return trials, events.iloc[epochs.selection]


def _filtered(recording: Recording, preparation: Preparation) -> Any:
    """Return the continuous signal with the channels, band and rate of `preparation`."""
    names = [recording.find_channel(name) for name in preparation.channels]
    if missing := [c for c, name in zip(preparation.channels, names, strict=True) if not name]:
        raise ValueError(
            f"the channels {missing} are missing or marked bad. Fit with --channels that every "
            "recording has."
        )
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"--channels names {repeated.pop()} twice. Give each channel once.")
    rate = recording.raw.info["sfreq"]
    if max(edge or 0 for edge in preparation.band) >= min(rate, preparation.sfreq) / 2:
        raise ValueError(
            f"the band ({preparation.band_in_words}) passes the Nyquist limit of "
            f"{min(rate, preparation.sfreq) / 2:g} Hz. Fit with a lower --band."
        )
    with reading():
        raw = recording.raw.copy().pick(names).load_data()
        finite = np.isfinite(raw.get_data()).all(1)
    if not finite.all():
        raise ValueError(
            f"the channel {names[finite.argmin()]} holds NaN or infinity. Repair it, or leave it "
            "out with --channels."
        )
    notes = raw.annotations
    for onset in notes.onset[[text.startswith(_BREAKS) for text in notes.description]]:
        # By these names MNE filters each side alone, and drops a trial that spans the break.
        notes.append([onset] * 2, [0] * 2, ["BAD boundary", "EDGE boundary"])
    if any(preparation.band):
        raw.filter(*preparation.band, picks="all", method="iir", verbose="error")
    if rate != preparation.sfreq:
        raw.resample(preparation.sfreq, verbose="error")
    return raw
