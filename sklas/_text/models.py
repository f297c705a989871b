"""Loading text models. Their libraries take seconds to import, so that waits until here."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

_ADVICE = (
    "Check the name and the network; or download the model elsewhere and pass its local folder, "
    'as in text_encoder="/path/to/model"; or work offline with text_encoder="random".'
)


def load_text_model(name: str) -> Any:
    """Return a ``SentenceTransformer`` on the CPU; a plain Hugging Face encoder is mean-pooled."""
    folder = Path(name).expanduser()
    if not folder.is_dir() and not _is_downloaded(name):
        _check_reachable(name)

    from sentence_transformers import SentenceTransformer

    source = str(folder) if folder.is_dir() else name
    with suppress(OSError):
        return SentenceTransformer(source, device="cpu", local_files_only=True).eval()
    if not folder.is_dir():
        _check_reachable(name)
    try:
        return SentenceTransformer(source, device="cpu").eval()
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot load the text model {name!r}: {error} {_ADVICE}") from error


def _repositories(name: str) -> list[str]:
    return [name] if "/" in name else [name, f"sentence-transformers/{name}"]


def _is_downloaded(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):
        found = (try_to_load_from_cache(each, "config.json") for each in _repositories(name))
        return any(isinstance(path, str) for path in found)
    return False


def _check_reachable(name: str) -> None:
    """Fail within seconds, where the hub's client would retry for minutes."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    for repository in _repositories(name):
        try:
            get_hf_file_metadata(hf_hub_url(repository, "config.json"), timeout=10)
        except Exception as error:  # The hub's errors share no narrower base.
            cause = error
        else:
            return
    raise ValueError(
        f"The text model {name!r} is not a folder, is not cached and cannot be downloaded "
        f"({type(cause).__name__}). {_ADVICE}"
    ) from cause
