"""Saving estimators to one safetensors file, and loading them without running any code in it."""

from __future__ import annotations

import os
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor, nn

from sklas._data.archive import read_archive, write_archive
from sklas._training.runtime import resolve_device, seeded

# The only classes that a file can name. These keys are part of the format.
_CLASSES = {
    "CLSClassifier": "sklas:CLSClassifier",
    "DynamicStopping": "sklas.online:DynamicStopping",
    "FBCCA": "sklas:FBCCA",
    "FBCSPLDA": "sklas:FBCSPLDA",
    "LaSClassifier": "sklas:LaSClassifier",
    "Layout": "sklas._data.block:Layout",
    "PrimeDecoder": "sklas:PrimeDecoder",
    "TextEmbedder": "sklas._text.embedder:TextEmbedder",
    "TDCA": "sklas:TDCA",
    "TRCA": "sklas:TRCA",
    "DualProLIP": "sklas.adaptation:DualProLIP",
    "FineTune": "sklas.adaptation:FineTune",
    "LinearProbe": "sklas.adaptation:LinearProbe",
    "LPPlusPlus": "sklas.adaptation:LPPlusPlus",
    "MLPProbe": "sklas.adaptation:MLPProbe",
    "ProLIP": "sklas.adaptation:ProLIP",
    "SubjectAdapter": "sklas.adaptation:SubjectAdapter",
}
_CODE_PARAMETERS = ("encoder", "text_encoder")


def load(
    path: str | os.PathLike[str],
    *,
    device: str | torch.device = "auto",
    encoder: Any = None,
    text_encoder: Any = None,
) -> Any:
    """Load an estimator that ``save`` wrote.

    Parameters
    ----------
    path : path
        The file.
    device : str or torch.device, default="auto"
        Where the model will run, whatever it was fitted on.
    encoder : nn.Module or callable, optional
        Needed if the model was built on your own module, because files hold no code. It supplies
        the architecture; the weights come from the file.
    text_encoder : str, path or callable, optional
        Where the model's text encoder now is, for sentences that the file does not hold.

    Returns
    -------
    estimator
        Fitted, and ready to predict.
    """
    resolve_device(device)

    def rebuild(name: str, state: Any) -> Any:
        if name == "Code":
            given = {"encoder": encoder, "text_encoder": text_encoder}[state]
            return _Unsaved(state) if given is None else given
        if name not in _CLASSES:
            raise ValueError(f"{path} holds a {name!r}, which this sklas lacks. Upgrade sklas.")
        kind = pkgutil.resolve_name(_CLASSES[name])
        overrides = {"device": device, "text_encoder": text_encoder}
        state |= {key: new for key, new in overrides.items() if key in state and new is not None}
        return kind(**state) if is_dataclass(kind) else kind._from_saved_state(state)  # type: ignore[operator]

    estimator = read_archive(path, rebuild)
    if not hasattr(estimator, "get_params"):
        raise ValueError(f"{path} holds no estimator. Load a file written by save().")
    return estimator


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator that has ``_saved_state`` and ``_from_saved_state``, atomically."""
    write_archive(path, estimator, _reduce)


def restore_module(build: Callable[[], nn.Module], weights: dict[str, Tensor]) -> Any:
    """Build a network and give it exactly these weights.

    The file's description of the network is first tried without memory, so one that claims an
    absurd size is refused before anything is allocated.
    """
    count = 0

    def limit(*args: Any) -> None:
        nonlocal count
        count += 1
        if count > 4 * len(weights) + 1000:
            raise ValueError(
                "The file describes more layers than it holds. Restore it from a copy."
            )

    with seeded(0):
        with (
            nn.modules.module.register_module_parameter_registration_hook(limit),
            torch.device("meta"),
        ):
            shapes = {name: value.shape for name, value in build().state_dict().items()}
        for name in shapes.keys() | weights.keys():
            if name not in weights or shapes.get(name) != weights[name].shape:
                problem = "has the wrong shape" if name in weights else "is missing"
                raise ValueError(
                    f"The tensor {name!r} {problem} for the network that the file describes. "
                    "Restore the file from a copy, or pass the encoder that it was fitted with."
                )
        module = build()
    module.load_state_dict(weights)
    return module.eval()


@dataclass(frozen=True)
class _Unsaved:
    """Stands for a user's code, which a file cannot hold, and says so when it is needed."""

    parameter: str

    def __call__(self, *args: Any) -> NoReturn:
        raise ValueError(
            f"This model was made with your own {self.parameter}, and files hold no code. Pass it "
            f"again: sklas.load(path, {self.parameter}=...)."
        )


def _reduce(value: Any) -> tuple[str, Any]:
    if isinstance(value, _Unsaved):
        return "Code", value.parameter
    name = type(value).__name__
    if name not in _CLASSES or pkgutil.resolve_name(_CLASSES[name]) is not type(value):
        raise ValueError(f"save cannot store a {name}, as files hold no code. Use pickle instead.")
    if is_dataclass(value):
        return name, _without_code(vars(value))
    state = _without_code(value._saved_state())
    if "built_with_" in state:
        state["built_with_"] = _without_code(state["built_with_"])
    if "device" in state:
        state["device"] = "auto"
    if isinstance(state.get("random_state"), np.random.RandomState):
        state["random_state"] = None
    return name, state


def _without_code(state: dict[str, Any]) -> dict[str, Any]:
    return state | {key: _Unsaved(key) for key in _CODE_PARAMETERS if callable(state.get(key))}
