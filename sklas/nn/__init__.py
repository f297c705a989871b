"""Networks, encoders, readouts and losses, for use with plain torch."""

from sklas._data.block import Layout
from sklas._signal.scaling import standardize
from sklas.nn.encoders import ENCODERS, make_encoder
from sklas.nn.encoders.base import Encoder, Recipe
from sklas.nn.losses import contrastive_loss, lower_bound
from sklas.nn.network import Network
from sklas.nn.readouts import ClassReadout, CosineReadout, Descriptions, Readout

__all__ = [
    "ENCODERS",
    "ClassReadout",
    "CosineReadout",
    "Descriptions",
    "Encoder",
    "Layout",
    "Network",
    "Readout",
    "Recipe",
    "contrastive_loss",
    "lower_bound",
    "make_encoder",
    "standardize",
]
