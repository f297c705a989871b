"""Results as CSV and on the terminal."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from sklas._cli.console import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_csv(table: pd.DataFrame) -> str:
    """Return CSV in which an apostrophe precedes any text that a spreadsheet would run."""
    inert = table.map(_inert).rename(columns=_inert)
    return inert.to_csv(index=False, float_format="%.8g", lineterminator="\n")


def print_table(table: pd.DataFrame) -> None:
    """Print aligned columns."""
    cells = table.map(lambda value: printable(str(value)))
    print(cells.to_string(index=False))


def check_writable(path: Path, inputs: Iterable[Path | str | None]) -> None:
    """Refuse before the work, rather than after it, a file that cannot or must not be written."""
    target = path.expanduser().resolve()
    folder = next(parent for parent in target.parents if parent.exists())
    if target.is_dir():
        raise ValueError(f"{path}: this is a folder. Give --output a file's name.")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ValueError(f"{path}: {folder} is not a writable folder. Choose another --output.")
    if target.exists() and not target.is_file():
        raise ValueError(f"{path}: this is not a regular file. Choose another --output.")
    if any(target == Path(each).resolve() for each in inputs if each):
        raise ValueError(f"{path}: this is one of the inputs. Choose another --output.")


def _inert(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
