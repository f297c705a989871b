"""Transformers that take arrays, ``Epochs`` or ``Trials``, and return ``Trials``."""

from sklas.preprocessing._alignment import EuclideanAlignment
from sklas.preprocessing._montage import UnifyMontage
from sklas.preprocessing._temporal import BandPass, Crop, Resample

__all__ = ["BandPass", "Crop", "EuclideanAlignment", "Resample", "UnifyMontage"]
