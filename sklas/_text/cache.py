"""Sentence embeddings on disk, one file for each model and text, shared between processes."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path

from sklas._data.atomic import replacing


def cached_embeddings(
    model_key: str, texts: list[str], compute: Callable[[list[str]], NDArray[Any]]
) -> NDArray[np.float32]:
    """Return embeddings of shape (n_texts, width), calling `compute` only for new texts.

    The folder is ``$SKLAS_CACHE``, or else the user's cache. If it cannot be written, the
    embeddings are still returned.
    """
    root = Path(os.environ.get("SKLAS_CACHE") or user_cache_path("sklas"))
    folder = root / "text" / digest(model_key)
    paths = {text: folder / f"{digest(text)}.npy" for text in texts}
    found = _read(paths)
    if len(found) < len(paths):
        with ExitStack() as stack:
            with suppress(OSError):
                # Parallel folds wait here for the first one, instead of each loading the model.
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(folder / ".lock"))
            found = _read(paths)
            missing = [text for text in paths if text not in found]
            for text, vector in zip(missing, compute(missing) if missing else [], strict=True):
                found[text] = vector
                with suppress(OSError), replacing(paths[text]) as scratch:
                    np.save(scratch, vector)
    return np.array([found[text] for text in texts], dtype=np.float32)


def digest(text: str) -> str:
    """Return a name for `text` that is the same in every process."""
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _read(paths: dict[str, Path]) -> dict[str, NDArray[Any]]:
    found = {}
    for text, path in paths.items():
        with suppress(OSError, ValueError, EOFError):
            found[text] = np.load(path)
    return found
