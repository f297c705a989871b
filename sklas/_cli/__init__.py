"""The ``sklas`` command."""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Sequence

from sklas._cli import commands
from sklas._cli.arguments import make_parser
from sklas._cli.console import say


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. Bad input gets one line on standard error."""
    options = make_parser().parse_args(argv)
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            getattr(commands, options.command)(options)
            sys.stdout.flush()
    except KeyboardInterrupt:
        say("sklas: interrupted.")
        return 130
    except BrokenPipeError:
        # The reader has all that it wants, and Python must not flush to it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, ImportError, MemoryError) as error:
        if options.traceback:
            raise
        say(f"sklas: error: {str(error) or 'There is not enough memory.'}")
        return 1
    return 0
