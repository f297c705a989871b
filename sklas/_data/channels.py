"""Channel names as recordings spell them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

_OLD_NAMES = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8"}
_DECORATION = re.compile(r"^EEG[\s_:-]*(?=[A-Z])|[\s_:-]+(REF|LE|AVG|AV|CAR)$|[.\s]+$")


def electrode(name: str) -> str:
    """Return the upper-case electrode behind a channel name.

    Examples
    --------
    >>> [electrode(name) for name in ("Fc5.", "EEG T3", "EEG Fp1-REF")]
    ['FC5', 'T7', 'FP1']
    """
    bare = _DECORATION.sub("", name.strip().upper())
    return _OLD_NAMES.get(bare, bare)


def find_channels(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Return where each `wanted` channel is in `names`, as spelled or else by its electrode."""
    spellings = Counter(map(electrode, names)) | Counter(map(electrode, wanted))
    by_electrode = {electrode(n): i for i, n in enumerate(names) if spellings[electrode(n)] == 1}
    by_name = {name: i for i, name in enumerate(names)}
    picks = {name: by_name.get(name, by_electrode.get(electrode(name), -1)) for name in wanted}
    if missing := [name for name, position in picks.items() if position < 0]:
        raise ValueError(
            f"Channels {missing} are missing or marked bad. Interpolate them, leave them out of "
            "every recording, or put sklas.preprocessing.UnifyMontage before the estimator."
        )
    return list(picks.values())
