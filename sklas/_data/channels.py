"""Channel names as recordings spell them."""

from __future__ import annotations

import re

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
