"""EEG-PRIME as an encoder."""

from __future__ import annotations

from torch import Tensor, nn

from sklas.nn.encoders.base import Encoder
from sklas.nn.layers import Dropout
from sklas.nn.prime.qformer import LayerState, QFormer
from sklas.nn.prime.sizes import TOKEN_SAMPLES, Size
from sklas.nn.prime.tokens import TokenEncoder, valid_tokens


class PrimeEncoder(Encoder):
    """A :class:`TokenEncoder` and then a :class:`QFormer`, whose parameters it takes."""

    any_length = True
    min_times = TOKEN_SAMPLES // 2
    front: TokenEncoder
    backbone: QFormer

    def __init__(self, size: Size, text_width: int, n_datasets: int) -> None:
        super().__init__()
        self.front = TokenEncoder(size)
        self.backbone = QFormer(size, text_width, n_datasets)
        self.feature_shape = (size.n_queries * size.width,)

    def run_front(self, x: Tensor, **context: Tensor) -> Tensor:
        """Return tokens of shape (batch, tokens, width)."""
        return self.front(x, context.get("length"))

    def run_backbone(self, maps: Tensor, **context: Tensor) -> Tensor:
        """Return features of shape (batch, queries × width)."""
        return self.backbone.features(self.states(maps, **context)[-1])

    def language_layers(self) -> tuple[nn.Module, int]:
        """Return the dropout before the map to the text space."""
        return Dropout(0.3), self.feature_shape[0]

    def states(self, tokens: Tensor, **context: Tensor) -> list[LayerState]:
        """Return the queries of each layer."""
        valid = valid_tokens(context.get("length"), tokens.shape[1])
        return list(self.backbone.states(tokens, valid, context))
