"""How trials are cut, decided once from the options and the recordings, and kept with a model."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sklas._cli.classes import Classes
from sklas._cli.console import say
from sklas._cli.recording import Recording

_SHORTEST_DURATION, _LONGEST_GUESS = 0.5, 4.0


@dataclass(frozen=True)
class Preparation:
    """All that turns a recording into trials.

    Attributes
    ----------
    labels : dict
        From each event that starts a trial to its class.
    tmin, tmax : float
        Seconds after the event. The sample at `tmax` is left out.
    band : tuple of (float or None)
        The edges of the pass band in Hz.
    sfreq : float
        The rate of the trials in Hz.
    channels : list of str
        Their channels, in order.
    align : bool
        Whether each subject's trials are whitened.
    """

    labels: dict[str, str]
    tmin: float
    tmax: float
    band: tuple[float | None, float | None]
    sfreq: float
    channels: list[str]
    align: bool

    @property
    def band_in_words(self) -> str:
        """The pass band, such as ``"8–30 Hz"``."""
        low, high = self.band
        if low and high:
            return f"{low:g}–{high:g} Hz"
        return f"above {low:g} Hz" if low else f"below {high:g} Hz" if high else "unfiltered"

    def __str__(self) -> str:
        return (
            f"{len(self.channels)} channels at {self.sfreq:g} Hz, {self.band_in_words}, "
            f"{self.tmin:g} to {self.tmax:g} s after each event"
            + (", each subject aligned by their own unlabelled trials" if self.align else "")
        )


def plan(
    recordings: list[Recording],
    classes: Classes,
    options: Namespace,
    usual_band: tuple[float, float],
) -> Preparation:
    """Fill in what `options` leave open. Recordings meet at their lowest rate."""
    require_events(recordings, classes.labels)
    sfreq = float(min(recording.raw.info["sfreq"] for recording in recordings))
    low, high = options.band or (usual_band[0], usual_band[1] * (usual_band[1] < sfreq / 2))
    if low < 0 or high < 0 or (high and low >= high):
        raise ValueError(f"--band {low:g} {high:g}: give the low edge first, and none below 0.")
    tmax = _usual_duration(recordings, classes) if options.tmax is None else options.tmax
    if (tmax - options.tmin) * sfreq < 2:
        raise ValueError(
            f"--tmin {options.tmin:g} and --tmax {tmax:g} leave no trial. Raise --tmax."
        )
    channels = list(dict.fromkeys(options.channels or _shared_channels(recordings)))
    band = (low or None, high or None)
    return Preparation(classes.labels, options.tmin, tmax, band, sfreq, channels, options.align)


def require_events(recordings: list[Recording], events: Iterable[str]) -> None:
    """Refuse an event that no recording has."""
    found = sorted({event for recording in recordings for event in recording.events["event"]})
    if absent := [event for event in events if event not in found]:
        raise ValueError(
            f"{describe(recordings)}: there is no event {absent[0]!r}. The events are "
            f"{found[:20]}; run sklas evaluate without classes to list them all."
        )


def describe(recordings: list[Recording]) -> str:
    """Name the recordings in a message."""
    more = f" and {len(recordings) - 1} more" if len(recordings) > 1 else ""
    return recordings[0].name + more


def _usual_duration(recordings: list[Recording], classes: Classes) -> float:
    """Return the events' median duration or, for mere marks, their median spacing up to 4 s."""
    tables = [each.events[each.events["event"].isin(classes.labels)] for each in recordings]
    duration = pd.concat([table["duration"] for table in tables]).median()
    if duration < _SHORTEST_DURATION:
        spacing = pd.concat([table["onset"].diff() for table in tables]).astype(float).median()
        duration = np.fmin(spacing, _LONGEST_GUESS)
    return round(float(duration), 3)


def _shared_channels(recordings: list[Recording]) -> list[str]:
    shared = first = recordings[0].brain_channels
    if unused := [name for name in recordings[0].raw.ch_names if name not in first]:
        say(f"{recordings[0].name}: {', '.join(unused)} left out as auxiliary or bad.")
    for recording in recordings:
        kept = [c for c in shared if recording.find_channel(c) in recording.brain_channels]
        if 2 * len(kept) < len(first) or not kept:
            raise ValueError(
                f"{recording.name}: only {len(kept)} of the {len(first)} brain channels in "
                f"{recordings[0].name} are left. Choose with --channels, or leave the file out."
            )
        if lost := [name for name in shared if name not in kept]:
            say(f"{recording.name}: {', '.join(lost)} missing or bad, so left out of every file.")
        shared = kept
    return shared
