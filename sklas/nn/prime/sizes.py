"""The dimensions of EEG-PRIME."""

from __future__ import annotations

from typing import NamedTuple

TOKEN_SAMPLES, MAX_TOKENS = 100, 20


class Size(NamedTuple):
    """The tokenizer's maps, the token width and heads, both depths, and the number of queries.

    With ``log_power`` the tokenizer pools means and log variances, not the paper's rectified
    maxima: little data is then enough to learn a change in a rhythm's power. The transformer's
    position codes start with ``position_sd``; at the paper's 1 they drown the signal for long.
    """

    n_maps: int
    width: int
    n_heads: int
    depth: int
    query_depth: int
    n_queries: int
    log_power: bool
    position_sd: float


SIZES = {
    "paper": Size(64, 256, 8, 12, 4, 8, False, 1.0),
    "small": Size(24, 64, 4, 2, 2, 4, True, 0.1),
}
