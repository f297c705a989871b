"""One continuous recording: opening it, and finding its events and brain channels."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import mne
import pandas as pd

from sklas._cli.classes import tidy
from sklas._cli.console import blaming
from sklas._cli.edf import EDF_FAMILY, check_header
from sklas._data.channels import electrode
from sklas._data.epochs import good_channels

# Most formats call every channel EEG, and these could give the label away.
_AUXILIARY = re.compile(
    r"E[OCKMX]G|^(RESP|TRIG|STIM|STI ?\d|STATUS|MARK|EVENT|LABEL|PHOTO|AUX|ACCEL|ACC.?[XYZ]|GYRO"
    r"|GSR|TEMP$|S[AP]O2)"
)
_RATES = (1, 1e6)


@dataclass(frozen=True, eq=False)
class Recording:
    """An ``mne.io.Raw`` whose samples may still be on disk, with its name and subject."""

    name: str
    raw: Any
    subject: str | None

    @classmethod
    def open(
        cls, path: Path, subject: str | None, read: Callable[[], Any] | None = None
    ) -> Recording:
        """Read a file's header, with MNE's reader for its suffix unless `read` is given."""
        with blaming(path):
            if path.suffix.lower() in EDF_FAMILY:
                check_header(path)
            with reading():
                raw = read() if read else mne.io.read_raw(path)
            if not _RATES[0] <= raw.info["sfreq"] <= _RATES[1]:
                raise ValueError(
                    f"the header claims a rate of {raw.info['sfreq']:g} Hz. Export it again."
                )
        return cls(str(path), raw, subject)

    @cached_property
    def events(self) -> pd.DataFrame:
        """Annotations and triggers in order: ``event``, and ``onset`` and ``duration`` in s."""
        raw, notes = self.raw, self.raw.annotations
        names = [tidy(text) for text in notes.description]
        rows = list(zip(names, notes.onset - raw.first_time, notes.duration, strict=True))
        rows += [
            (str(code), (sample - raw.first_samp) / raw.info["sfreq"], 0.0)
            for sample, _, code in self._triggers()
            if str(code) not in names
        ]
        table = pd.DataFrame(rows, columns=["event", "onset", "duration"])
        return table.sort_values("onset", kind="stable", ignore_index=True)

    @cached_property
    def brain_channels(self) -> list[str]:
        """The names of the good channels that are not auxiliary."""
        with blaming(self.name):
            names = [self.raw.ch_names[pick] for pick in good_channels(self.raw.info)]
        return [name for name in names if not _AUXILIARY.search(name.upper())]

    def find_channel(self, name: str) -> str | None:
        """Return this recording's spelling of a channel, unless it is missing or marked bad."""
        good = [each for each in self.raw.ch_names if each not in self.raw.info["bads"]]
        alike = [name] if name in good else [c for c in good if electrode(c) == electrode(name)]
        return alike[0] if len(alike) == 1 else None

    def _triggers(self) -> Any:
        if "stim" not in self.raw.get_channel_types():
            return []
        # BioSemi keeps the state of the amplifier in the bits above these.
        mask = 0xFFFF if "Status" in self.raw.ch_names else None
        with blaming(self.name), reading():
            return mne.find_events(
                self.raw, consecutive=True, shortest_event=1, mask=mask, initial_event=True
            )


@contextmanager
def reading() -> Iterator[None]:
    """Keep MNE quiet, and report whatever a damaged file makes its readers raise."""
    try:
        with mne.use_log_level("error"):
            yield
    except Exception as error:
        raise ValueError(
            f"MNE cannot read this as a continuous recording ({str(error) or repr(error)})"
        ) from error
