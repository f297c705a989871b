"""Messages for a person. Results go to standard output, and these to standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager


def say(message: str) -> None:
    """Print one line."""
    print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Make text from a file one line that cannot steer the terminal."""
    return "".join(c if c.isprintable() else "?" for c in " ".join(text.split()))


@contextmanager
def blaming(name: object) -> Iterator[None]:
    """Put the name of a file before any ``ValueError`` of the block."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error
