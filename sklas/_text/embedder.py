"""The text side of a fitted model."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save as serialise
from torch import Tensor

from sklas._text.cache import cached_embeddings, digest
from sklas._text.lora import LoraTextModel
from sklas._text.models import load_text_model

DEFAULT_TEXT_ENCODER = "sentence-transformers/all-mpnet-base-v2"
_RANDOM_WIDTH = 768


@dataclass(frozen=True, eq=False)
class TextEmbedder:
    """Embeds sentences, and carries those that a model knows so that they need no text model.

    Attributes
    ----------
    text_encoder : str, path or callable
        A model's name or folder, ``"random"``, or a function from a list of texts to vectors.
    known : dict
        From sentences to their embeddings.
    adapter : dict of Tensor, optional
        LoRA weights for the model.
    """

    text_encoder: Any
    known: dict[str, NDArray[np.float32]] = field(default_factory=dict, repr=False)
    adapter: dict[str, Tensor] | None = field(default=None, repr=False)

    def __call__(self, texts: list[str]) -> NDArray[np.float32]:
        """Return embeddings of shape (n_texts, width)."""
        known = self.knowing(texts).known
        return np.stack([known[text] for text in texts])

    @property
    def width(self) -> int:
        """The width of the known embeddings."""
        return len(next(iter(self.known.values())))

    @property
    def model_name(self) -> str | None:
        """The name or folder of the text model; None for a callable or ``"random"``."""
        is_model = not callable(self.text_encoder) and self.text_encoder != "random"
        return os.fspath(self.text_encoder) if is_model else None

    def knowing(self, texts: Iterable[str]) -> TextEmbedder:
        """Return an embedder that also carries `texts`."""
        new = [text for text in dict.fromkeys(texts) if text not in self.known]
        if not new:
            return self
        vectors = np.array(torch.as_tensor(self._embed(new)).detach().cpu().float().numpy())
        width = self.width if self.known else vectors.shape[-1]
        if vectors.shape != (len(new), width) or not np.isfinite(vectors).all():
            raise ValueError(
                f"text_encoder must return finite numbers of shape ({len(new)}, {width}) for "
                f"{len(new)} texts, got the shape {vectors.shape}."
            )
        return replace(self, known=self.known | dict(zip(new, vectors, strict=True)))

    def load_model(self) -> Any:
        """Return the ``SentenceTransformer``, with any LoRA weights."""
        if self.model_name is None:
            raise ValueError("This needs a text model: give text_encoder as a name or a folder.")
        # Building a model draws random numbers, and a cache hit must not change what follows.
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            if self.adapter is None:
                return load_text_model(self.model_name)
            return LoraTextModel(self.model_name, self.adapter).model

    def _embed(self, texts: list[str]) -> Any:
        if callable(self.text_encoder):
            vectors = getattr(self.text_encoder, "encode", self.text_encoder)(texts)
            return vectors if torch.is_tensor(vectors) else np.array(vectors)
        if self.model_name is None:
            return np.stack([_random_vector(text) for text in texts])
        return cached_embeddings(
            self._model_key(self.model_name),
            texts,
            lambda new: self.load_model().encode(new, show_progress_bar=False),
        )

    def _model_key(self, name: str) -> str:
        folder = Path(name).expanduser()
        if folder.is_dir():
            files = sorted(path for path in folder.resolve().rglob("*") if path.is_file())
            name = repr([(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files])
        return name + (digest(serialise(self.adapter).hex()) if self.adapter else "")


def _random_vector(text: str) -> NDArray[Any]:
    # NumPy promises never to change this generator's stream, which saved models rely on.
    vector = np.random.RandomState(list(bytes.fromhex(digest(text)))).standard_normal(_RANDOM_WIDTH)
    return vector / np.linalg.norm(vector)
