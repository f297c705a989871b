"""The file format: one safetensors file whose metadata holds a JSON tree of plain values."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import torch
from safetensors.torch import save as serialise

from sklas._data.atomic import replacing

FORMAT_VERSION = 1


def write_archive(
    path: str | os.PathLike[str], value: Any, reduce: Callable[[Any], tuple[str, Any]] | None = None
) -> None:
    """Write `value` atomically. `reduce` turns any other object into a name and plain values."""
    tensors: dict[str, torch.Tensor] = {}

    def store(tensor: torch.Tensor, where: str) -> str:
        key = where if where not in tensors else f"{where}~{len(tensors)}"
        tensors[key] = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        return key

    def encode(item: Any, where: str) -> Any:
        if isinstance(item, np.generic):
            item = item.item()
        if item is None or isinstance(item, bool | int | float | str):
            return item
        if isinstance(item, os.PathLike):
            return os.fspath(item)
        if isinstance(item, torch.Tensor):
            return {"tensor": store(item, where)}
        if isinstance(item, np.ndarray):
            if item.dtype.kind in "UO":
                return {"labels": item.tolist(), "object": item.dtype.kind == "O"}
            return {"array": store(torch.from_numpy(item.copy()), where)}
        if isinstance(item, Mapping):
            pairs = [[encode(k, where), encode(v, f"{where}/{k}")] for k, v in item.items()]
            return {"dict": pairs}
        if isinstance(item, list | tuple | range):
            items = [encode(each, f"{where}/{i}") for i, each in enumerate(item)]
            return {"tuple": items} if isinstance(item, tuple) else items
        if reduce is None:
            raise ValueError(f"Cannot save {where}: {type(item).__name__} is not a plain value.")
        name, state = reduce(item)
        return {"class": name, "state": encode(state, where)}

    tree = {"format_version": FORMAT_VERSION, "value": encode(value, "")}
    with replacing(path) as scratch:
        scratch.write_bytes(serialise(tensors, metadata={"sklas": json.dumps(tree)}))


def read_archive(
    path: str | os.PathLike[str], rebuild: Callable[[str, Any], Any] | None = None
) -> Any:
    """Read what `write_archive` wrote. `rebuild` is the inverse of its `reduce`."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise ValueError(f"There is no file at {path}. Check the path.")
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{path} is truncated, damaged or not a safetensors file ({error}). Copy it again."
        ) from error
    if "sklas" not in metadata:
        raise ValueError(f"{path} was not written by sklas. Load a file written by save().")

    def fetch(key: str) -> torch.Tensor:
        if key not in tensors:
            raise ValueError(f"{path} lacks the tensor {key!r}. Restore it from a copy.")
        return tensors[key]

    def decode(node: Any) -> Any:
        match node:
            case list():
                return [decode(each) for each in node]
            case {"tuple": items}:
                return tuple(decode(items))
            case {"dict": pairs}:
                return dict(decode(pairs))
            case {"tensor": key}:
                return fetch(key)
            case {"array": key}:
                return fetch(key).numpy()
            case {"labels": labels, "object": is_object}:
                return np.array(labels, dtype=object if is_object else str)
            case {"class": name, "state": state} if rebuild is not None:
                return rebuild(name, decode(state))
            case dict():
                raise TypeError(f"unknown entry {list(node)}")
        return node

    try:
        tree = json.loads(metadata["sklas"])
        if tree["format_version"] > FORMAT_VERSION:
            raise ValueError(
                f"{path} has the newer format version {tree['format_version']}; this sklas reads "
                f"up to version {FORMAT_VERSION}. Upgrade sklas."
            )
        return decode(tree["value"])
    except (json.JSONDecodeError, AttributeError, KeyError, RuntimeError, TypeError) as error:
        raise ValueError(f"{path} is damaged ({error!r}). Restore it from a copy.") from error
