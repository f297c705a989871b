"""The text side of Integrated Gradients."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch import Tensor

from sklas.inspection._paths import Path, integrate
from sklas.nn.readouts import CosineReadout, Descriptions

Sentence = list[tuple[str, float]]

_SENTENCES_AT_ONCE = 32


def reads_words(decoder: Any) -> bool:
    """Tell whether the score is a cosine with the output of a text model, which has gradients."""
    has_model = hasattr(decoder, "text_") and decoder.text_.model_name is not None
    return has_model and isinstance(decoder.module_.readout, CosineReadout)


def attribute_words(
    decoder: Any, embeddings: dict[int, Tensor], n_steps: int
) -> tuple[dict[Any, list[Sentence]], list[Path]]:
    """Share out each class's score among the words of its sentences.

    Parameters
    ----------
    decoder : fitted estimator for which :func:`reads_words` holds
    embeddings : dict
        From positions in ``classes_`` to the mean embedding of that class's trials, of shape
        (1, width). The score is linear in it.
    n_steps : int
        Points on the line, to start with.
    """
    text_model, described = decoder.text_.load_model(), decoder.network_candidates()
    scores = {}
    for column, embedding in embeddings.items():
        texts = list(described.by_candidate()[column])
        label = decoder.classes_.tolist()[column]
        scores[label] = _ClassScore(text_model, decoder.module_, texts, embedding)
    # A sentence may score just as padding does, and 5% of nothing could never be reached.
    with torch.no_grad():
        scale = torch.cat([f(f.words) - f(f.padding) for f in scores.values()]).abs().mean().item()
    words, paths = {}, []
    for label, score in scores.items():
        sizes = {"n_steps": n_steps, "batch_size": _SENTENCES_AT_ONCE // len(score.texts)}
        paths.append(path := integrate(score, score.words, score.padding, (), scale=scale, **sizes))
        by_token = (path.step * path.gradient)[0].sum(-1)
        words[label] = list(map(_by_word, score.texts, score.tokens["offset_mapping"], by_token))
    return words, paths


class _ClassScore:
    """A class's score as a function of its token vectors, (batch, sentences, tokens, width)."""

    def __init__(self, text_model: Any, module: Any, texts: list[str], embedding: Tensor) -> None:
        self.text_model, self.module = text_model, module
        self.texts, self.embedding = texts, embedding
        self.tokens = text_model.tokenizer(
            texts,
            padding=True,
            truncation=True,
            return_tensors="pt",
            return_offsets_mapping=True,
            return_special_tokens_mask=True,
        )
        self.table = text_model[0].auto_model.get_input_embeddings()
        ids, is_special = self.tokens["input_ids"], self.tokens["special_tokens_mask"].bool()
        self.words = self.table(ids)[None].detach()
        blank = ids.where(is_special, text_model.tokenizer.pad_token_id)
        self.padding = self.table(blank)[None].detach()

    def __call__(self, vectors: Tensor) -> Tensor:
        n = len(vectors)
        features = {key: self.tokens[key].repeat(n, 1) for key in ("input_ids", "attention_mask")}
        with self.table.register_forward_hook(lambda *_: vectors.flatten(0, 1)):
            sentences = self.text_model(features)["sentence_embedding"].to(self.embedding)
        owner = torch.arange(n).repeat_interleave(len(self.texts))
        pooled = self.module.encode_candidates(Descriptions(self.texts * n, sentences, owner, n))
        return self.module.score(self.embedding, pooled)[0].cpu()


def _by_word(text: str, offsets: Tensor, values: Tensor) -> Sentence:
    """Sum the tokens between spaces, so that "10.6" is one word. A space goes with the next."""
    words = list(re.finditer(r"\S+", text))
    ends = torch.tensor([word.end() for word in words])
    owner = torch.bucketize(offsets[:, 1].contiguous(), ends).clamp(max=len(words) - 1)
    totals = values.new_zeros(len(words)).index_add(0, owner, values)
    return [(word[0], total) for word, total in zip(words, totals.tolist(), strict=True)]
