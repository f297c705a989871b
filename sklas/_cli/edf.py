"""A check on the sizes that an EDF, BDF or GDF header claims, before anything is allocated."""

from __future__ import annotations

from pathlib import Path

_BLOCK = 256  # Bytes in the fixed header, and in the header of each signal.
_SAMPLE_BYTES = {".edf": 2, ".bdf": 3}
EDF_FAMILY = (*_SAMPLE_BYTES, ".gdf")


def check_header(path: Path) -> None:
    """Refuse a file that is smaller than its header says."""
    suffix, size = path.suffix.lower(), path.stat().st_size
    with path.open("rb") as file:
        header = file.read(_BLOCK)
        if suffix == ".gdf":
            n_signals = int.from_bytes(header[252 : 256 if header[4:5] == b"1" else 254], "little")
            n_records = int.from_bytes(header[236:244], "little", signed=True)
            record_bytes = n_signals
        else:
            n_signals, n_records = _number(header[252:256]), _number(header[236:244])
            record_bytes = 0
            if 0 < n_signals * _BLOCK < size:
                file.seek(_BLOCK + 216 * n_signals)
                n_samples = sum(_number(file.read(8)) for _ in range(n_signals))
                record_bytes = _SAMPLE_BYTES[suffix] * n_samples
    # A recorder that was not stopped leaves -1 records, and the file's size then gives the count.
    claimed = _BLOCK * (n_signals + 1) + max(n_records, 1) * record_bytes
    if claimed > size:
        raise ValueError(
            f"the header claims at least {claimed:,} bytes, but the file has {size:,}. It is cut "
            "short or damaged: copy or export it again."
        )


def _number(field: bytes) -> int:
    try:
        return int(field.partition(b"\0")[0])
    except ValueError:
        raise ValueError("this has no valid EDF or BDF header. Copy or export it again.") from None
