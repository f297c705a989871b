"""From ``prompts`` and labels to each candidate's sentences."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sklas._data.labels import are_codes, code_names, look_up


def check_prompts(prompts: Any, classes: list[Any]) -> dict[Any, Any]:
    """Check `prompts` against the classes in ``fit``; return the key behind each integer code."""
    if isinstance(prompts, Mapping):
        return code_names(prompts, classes, "prompts")
    if prompts is not None and are_codes(classes):
        raise ValueError(
            f"The labels are the codes {classes}, so the template would describe numbers. "
            "scikit-learn and MOABB sometimes put such codes in place of labels. Give prompts as "
            "a mapping from label to sentence, in sorted order; sklas.prompts.fill makes one."
        )
    return {}


def sentences_for(prompts: Any, labels: list[Any], names: Mapping[Any, Any]) -> list[list[str]]:
    """Return each label's sentences, refusing any that two labels share."""
    entries: list[Any]
    if prompts is None:
        entries = [str(label) for label in labels]
    elif isinstance(prompts, Mapping):
        entries = look_up(prompts, labels, names, "prompts")
    else:
        entries = [fill_templates(prompts, names.get(label, label)) for label in labels]
    sentences = [
        as_sentences(entry, f"The prompt for {k!r}")
        for k, entry in zip(labels, entries, strict=True)
    ]
    owners: dict[str, Any] = {}
    for label, texts in zip(labels, sentences, strict=True):
        for text in texts:
            if (owner := owners.setdefault(" ".join(text.casefold().split()), label)) != label:
                raise ValueError(
                    f"The classes {names.get(owner, owner)!r} and {names.get(label, label)!r} have "
                    f"the same prompt, {text!r}, so nothing tells them apart. Reword one."
                )
    return sentences


def fill_templates(templates: Any, label: Any) -> list[str]:
    """Put `label` in place of ``{label}`` in one template or several."""
    templates = as_sentences(templates, "prompts")
    if not all("{label}" in template for template in templates):
        raise ValueError(
            "prompts must be a mapping from label to sentence, or templates that contain "
            f"'{{label}}', got {templates}."
        )
    return [template.replace("{label}", str(label)) for template in templates]


def as_sentences(entry: Any, what: str) -> list[str]:
    """Return one sentence or several as a list."""
    texts = list(entry) if isinstance(entry, list | tuple) else [entry]
    if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
        raise ValueError(f"{what} must be a sentence or a list of sentences, got {entry!r}.")
    return [str(text) for text in texts]
