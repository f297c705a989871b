"""Reading the frequency and phase of a flicker from its description."""

from __future__ import annotations

import functools
import math
import re
from typing import NamedTuple

_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_HERTZ = r"[\s-]*(?:hz|hertz)\b"
_FREQUENCY = re.compile(rf"((?:(?<!\w)[-−])?{_NUMBER}){_HERTZ}", re.IGNORECASE)
# "8-12 Hz", "8 or 9 Hz" and "9,25 Hz" put a second number in front of one unit.
_SHARED_UNIT = re.compile(rf"\d(?:\s*(?:[-–/]|to|and|or)\s*|,){_NUMBER}{_HERTZ}", re.IGNORECASE)
_PHASE = re.compile(
    rf"([-−])?({_NUMBER})?[\s-]*(°|(?<![a-z])(?:deg(?:rees?)?|rad(?:ians?)?|pi|π)\b)"
    rf"(?:\s*/\s*({_NUMBER}))?",
    re.IGNORECASE,
)


class Flicker(NamedTuple):
    """A stimulus ``sin(2π freq t + phase)``, in Hz and radians; None where it is not stated."""

    freq: float | None
    phase: float | None


@functools.lru_cache(maxsize=4096)
def read_flicker(texts: tuple[str, ...], sfreq: float = math.inf) -> Flicker:
    """Return the flicker of one class, whose sentences may omit quantities but not disagree."""
    quoted = " and ".join(map(repr, texts))
    freqs = {float(n.replace("−", "-")) for text in texts for n in _FREQUENCY.findall(text)}
    if len(freqs) > 1 or any(_SHARED_UNIT.search(text) for text in texts):
        raise ValueError(
            f"The description {quoted} is ambiguous: it gives more than one frequency. State only "
            'the flicker\'s, as in "9.25 Hz".'
        )
    if not freqs:
        return Flicker(None, None)
    (freq,) = freqs
    if not 0 < freq < sfreq / 2:
        raise ValueError(
            f"The frequency in {quoted} must lie between 0 and the Nyquist limit, which is "
            f"{sfreq / 2:g} Hz at a rate of {sfreq:g} Hz."
        )
    found = (_radians(*parts) for text in texts for parts in _PHASE.findall(text))
    phases = {round(phase % math.tau, 6) for phase in found if phase is not None}
    if len(phases) > 1:
        raise ValueError(
            f"The description {quoted} is ambiguous: it gives more than one angle. State only the "
            'flicker\'s phase, as in "90 degrees".'
        )
    return Flicker(freq, phases.pop() if phases else None)


def _radians(minus: str, number: str, unit: str, divisor: str) -> float | None:
    scale = {"p": math.pi, "π": math.pi, "r": 1.0}.get(unit[0].lower(), math.pi / 180)
    if not number and scale != math.pi:
        return None
    return (-1 if minus else 1) * float(number or 1) * scale / (float(divisor or 1) or 1)
