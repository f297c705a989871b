"""The networks of EEG-PRIME (Zhang et al., arXiv 2608.13072)."""

from sklas.nn.prime.encoder import PrimeEncoder
from sklas.nn.prime.qformer import QFormer
from sklas.nn.prime.sizes import SIZES, Size
from sklas.nn.prime.tokens import TokenEncoder

__all__ = ["SIZES", "PrimeEncoder", "QFormer", "Size", "TokenEncoder"]
