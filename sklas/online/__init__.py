"""Decoding a running stream, and deciding as soon as the evidence is enough."""

from sklas.online._cued import CuedDecoder
from sklas.online._live import Decision
from sklas.online._sliding import SlidingDecoder
from sklas.online._stopping import DynamicStopping, Stops

__all__ = ["CuedDecoder", "Decision", "DynamicStopping", "SlidingDecoder", "Stops"]
