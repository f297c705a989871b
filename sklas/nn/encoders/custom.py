"""Any torch module as an encoder, braindecode's models included."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from sklas._data.block import Layout
from sklas.nn.encoders.base import Encoder


class Custom(Encoder):
    """Wrap a module that takes (batch, channels, times).

    Its output, flattened, is the features. A ``final_layer``, which braindecode's models end in,
    is removed. A model that offers ``return_features=True`` gives its tokens, which are averaged.

    Parameters
    ----------
    layout : Layout
        The input.
    source : nn.Module or callable
        A module, which is copied, or a class or function that makes one. It is passed those of
        ``n_channels`` (or ``n_chans``), ``n_times``, ``sfreq`` and ``n_outputs`` that it names.
    **options
        Further keywords for the class or function.
    """

    def __init__(
        self, layout: Layout, source: nn.Module | Callable[..., nn.Module], **options: Any
    ) -> None:
        super().__init__()
        if isinstance(source, nn.Module) and options:
            raise ValueError("encoder_params cannot change a built module. Pass its class instead.")
        self.front = nn.Identity()
        is_built = isinstance(source, nn.Module)
        # Other people's code must really run, even while a file is being sized up without memory.
        with torch.device("cpu"):
            module: Any = copy.deepcopy(source) if is_built else _build(source, layout, options)
        self.backbone = module.cpu()
        if hasattr(self.backbone, "final_layer"):
            self.backbone.final_layer = nn.Identity()
        accepted = inspect.signature(self.backbone.forward).parameters
        offered = {"return_features": True, "ch_names": layout.ch_names and list(layout.ch_names)}
        self.keywords = {key: value for key, value in offered.items() if value and key in accepted}
        self.n_channels, self.min_times = layout.n_channels, layout.n_times
        try:
            with torch.no_grad(), torch.device("cpu"):
                example = self.eval()(torch.randn(2, layout.n_channels, layout.n_times))
        except RuntimeError as error:
            raise ValueError(
                f"The encoder failed on input of shape (batch, {layout.n_channels}, "
                f"{layout.n_times}): {error}. Build it for that shape."
            ) from error
        self.feature_shape = tuple(example.shape[1:])
        self.train()

    def make_front(self, n_channels: int) -> nn.Module:
        """Return a linear map to the number of channels that the module takes."""
        return nn.Conv1d(n_channels, self.n_channels, 1)

    def run_backbone(self, maps: Tensor, **context: Tensor) -> Tensor:
        """Return the module's features, of shape (batch, ...)."""
        output = self.backbone(maps, **self.keywords)
        if isinstance(output, dict):
            tokens = output["features"]
            return tokens.reshape(len(tokens), -1, tokens.shape[-1]).mean(1)
        return output


def _build(source: Callable[..., nn.Module], layout: Layout, options: dict[str, Any]) -> nn.Module:
    offered = {
        "n_channels": layout.n_channels,
        "n_chans": layout.n_channels,
        "n_times": layout.n_times,
        "sfreq": layout.sfreq,
        "n_outputs": 2,
    }
    accepted = inspect.signature(source).parameters
    return source(**{k: v for k, v in offered.items() if v and k in accepted} | options)
