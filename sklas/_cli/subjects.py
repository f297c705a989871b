"""Telling whose recording a file is."""

from __future__ import annotations

import re
from pathlib import Path

_USUAL_NAMES = (
    r"(?<![a-z0-9])sub-([a-z0-9]+)",
    r"(?<![a-z])(?:sub|subj|subject|participant|patient)[-_ ]?(\d+)",
    r"^S(\d+)R\d+",
)


def subject_of(path: Path, pattern: str | None) -> str | None:
    """Return the subject that `pattern` finds, or without one the subject in a usual name."""
    if pattern is None:
        for text in (path.name, path.resolve().parent.name):
            for usual in _USUAL_NAMES:
                if match := re.search(usual, text, re.IGNORECASE):
                    return plain_id(match[1])
        return None
    try:
        match = re.search(pattern, path.name) or re.search(pattern, path.as_posix())
    except re.error as error:
        raise ValueError(
            f"--subject-pattern {pattern} is not a regular expression ({error}). "
            r"An example is 'p(\d+)_'."
        ) from error
    if not match or not (subject := match[min(1, match.re.groups)]):
        raise ValueError(f"{path}: --subject-pattern {pattern} finds no subject. Widen it.")
    return plain_id(subject)


def plain_id(subject: str) -> str:
    """Make ``"007"`` and ``"7"``, or ``"ab"`` and ``"AB"``, one person."""
    return str(int(subject)) if subject.isdecimal() else subject.upper()
