"""Encoders, by the names that estimators take."""

from __future__ import annotations

import difflib
from typing import Any

from sklas._data.block import Layout
from sklas.nn.encoders.base import Encoder
from sklas.nn.encoders.cnn_bigru import CNNBiGRU
from sklas.nn.encoders.conformer import Conformer, SpeechConformer
from sklas.nn.encoders.custom import Custom
from sklas.nn.encoders.deepconvnet import DeepConvNet
from sklas.nn.encoders.duin import DuIN
from sklas.nn.encoders.eegnet import EEGNet, MotorEEGNet, SpeechEEGNet, SSVEPEEGNet
from sklas.nn.encoders.harmonic import Harmonic
from sklas.nn.encoders.linear import Linear
from sklas.nn.encoders.mtsnet import MTSNet
from sklas.nn.encoders.ssvepformer import SSVEPFormer
from sklas.nn.encoders.st_transformer import STTransformer
from sklas.nn.encoders.tangent import Tangent
from sklas.nn.encoders.tsception import TSception

ENCODERS: dict[str, type[Encoder]] = {
    "cnn_bigru": CNNBiGRU,
    "conformer": Conformer,
    "conformer_speech": SpeechConformer,
    "deepconvnet": DeepConvNet,
    "duin": DuIN,
    "eegnet": EEGNet,
    "eegnet_mi": MotorEEGNet,
    "eegnet_speech": SpeechEEGNet,
    "eegnet_ssvep": SSVEPEEGNet,
    "harmonic": Harmonic,
    "linear": Linear,
    "mtsnet": MTSNet,
    "ssvepformer": SSVEPFormer,
    "st_transformer": STTransformer,
    "tangent": Tangent,
    "tsception": TSception,
}


def make_encoder(encoder: Any, layout: Layout, **options: Any) -> Encoder:
    """Build an encoder for input of this layout.

    Parameters
    ----------
    encoder : str, Encoder subclass, nn.Module, or callable that makes a module
        A name in ``ENCODERS``, or your own.
    layout : Layout
        The size and rate of a window.
    **options
        Keywords of the encoder's class.
    """
    kind: Any = encoder_class(encoder)
    try:
        return kind(layout, encoder, **options) if kind is Custom else kind(layout, **options)
    except TypeError as error:
        raise ValueError(
            f"Cannot build the encoder with encoder_params={options}: {error}."
        ) from error


def encoder_class(encoder: Any) -> type[Encoder]:
    """Return the class that :func:`make_encoder` would build."""
    if not isinstance(encoder, str):
        return encoder if isinstance(encoder, type) and issubclass(encoder, Encoder) else Custom
    if encoder not in ENCODERS:
        near = difflib.get_close_matches(encoder.lower(), ENCODERS, n=1)
        guess = f" Did you mean {near[0]!r}?" if near else ""
        raise ValueError(
            f"encoder must be a torch module or one of {sorted(ENCODERS)}, got {encoder!r}.{guess}"
        )
    return ENCODERS[encoder]
