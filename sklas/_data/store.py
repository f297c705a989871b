"""Trials on disk: numbered ``.npy`` files, each valid once its ``.json`` description exists."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import DTypeLike, NDArray

from sklas._data.atomic import replacing
from sklas._data.block import Block, Layout

FORMAT_VERSION = 1


def append_blocks(
    folder: Path,
    blocks: Iterable[tuple[NDArray[Any], Layout, NDArray[Any]]],
    dtype: DTypeLike | None,
) -> None:
    """Write (samples, layout, subject ids) triples after those already in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        first = max(_numbers(folder), default=-1) + 1
        descriptions = {}
        for number, (data, layout, subjects) in enumerate(blocks, first):
            with replacing(_path(folder, number, ".npy")) as scratch:
                np.save(scratch, _narrow(data, dtype))
            descriptions[number] = {
                "format_version": FORMAT_VERSION,
                "layout": asdict(layout),
                "subjects": subjects.tolist(),
            }
        for number, description in descriptions.items():
            with replacing(_path(folder, number, ".json")) as scratch:
                scratch.write_text(json.dumps(description), encoding="utf-8")


def read_blocks(folder: Path) -> Iterator[tuple[Block, NDArray[Any]]]:
    """Yield each block in `folder` with its subject ids, after checking it against its file."""
    numbers = _numbers(folder)
    if not numbers:
        raise ValueError(f"{folder} holds no trials. Write some with Trials.append_to.")
    for number in range(numbers[-1] + 1):
        path = _path(folder, number, ".npy").resolve()
        try:
            description = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
            if description["format_version"] > FORMAT_VERSION:
                raise ValueError("it has a newer format, so upgrade sklas")
            layout = Layout(**{key: _frozen(value) for key, value in description["layout"].items()})
            subjects = np.array(description["subjects"], dtype=object)
            shape = np.load(path, mmap_mode="r").shape
            if shape != (len(subjects), layout.n_channels, layout.n_times):
                raise ValueError(f"its shape {shape} is not the one described")
        except (OSError, EOFError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise ValueError(f"Cannot open {path}: {error}. Restore it from a copy.") from error
        yield Block(path, layout), subjects


def _path(folder: Path, number: int, suffix: str) -> Path:
    return folder / f"block-{number:06d}{suffix}"


def _numbers(folder: Path) -> list[int]:
    return sorted(int(path.stem[6:]) for path in folder.glob(f"block-{'[0-9]' * 6}.json"))


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _narrow(data: NDArray[Any], dtype: DTypeLike | None) -> NDArray[Any]:
    """Change the type, unless the signal would not survive it."""
    if dtype is None or data.dtype == dtype:
        return data
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = data.astype(dtype)
        error, spread = (narrow - data).std(axis=-1).mean(), data.std(axis=-1, dtype=float).mean()
    if not error <= 0.01 * spread:
        raise ValueError(
            f"{np.dtype(dtype)} cannot hold these samples to within 1%. Convert volts to "
            "microvolts, remove any offset and NaN, or store float32."
        )
    return narrow
