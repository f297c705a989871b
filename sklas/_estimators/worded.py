"""Candidates that are described in words."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import torch

from sklas._estimators.network import NetworkDecoder
from sklas._text.embedder import TextEmbedder
from sklas._text.sentences import as_sentences, check_prompts, sentences_for
from sklas.nn.readouts import Descriptions


class WordedDecoder(NetworkDecoder):
    """A network whose candidates are ``prompts``, read by ``text_encoder``.

    Attributes
    ----------
    text_ : TextEmbedder
        The text encoder of ``fit``, with the embeddings of the prompts known then.
    code_names_ : dict
        If the labels were scikit-learn's codes, the key of ``prompts`` that each stands for.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "prompts": [Mapping, str, list, tuple, None],
        "text_encoder": [str, os.PathLike, callable],
        "center_text": ["boolean"],
    }

    prompts: Any
    text_encoder: Any

    def _fit_text(self) -> None:
        self.code_names_ = check_prompts(self.prompts, self.seen_classes_.tolist())
        self._sentences(self.seen_classes_.tolist())
        self.text_ = TextEmbedder(self.text_encoder).knowing(self._all_texts())

    def _sentences(self, labels: list[Any]) -> list[list[str]]:
        return sentences_for(self.prompts, labels, self.code_names_)

    def _all_texts(self) -> Iterator[str]:
        """Yield every sentence that the current parameters could have the model read."""
        if isinstance(self.prompts, Mapping):
            entries = [as_sentences(v, f"The prompt for {k!r}") for k, v in self.prompts.items()]
            self._sentences(self.classes_.tolist())
        else:
            seen, competing = self.seen_classes_.tolist(), self.classes_.tolist()
            entries = self._sentences(seen) + self._sentences(competing)
        return (text for texts in entries for text in texts)

    def _candidates(self, labels: list[Any]) -> Descriptions:
        sentences = self._sentences(labels)
        texts = [text for each in sentences for text in each]
        owner = torch.tensor([i for i, each in enumerate(sentences) for _ in each])
        dtype = next(self.module_.readout.parameters()).dtype
        vectors = torch.from_numpy(self.text_(texts)).to(self._device, dtype)
        return Descriptions(texts, vectors, owner, len(labels))

    def _saved_state(self) -> dict[str, Any]:
        if "text_" not in vars(self):
            return super()._saved_state()
        return super()._saved_state() | {"text_": self.text_.knowing(self._all_texts())}
