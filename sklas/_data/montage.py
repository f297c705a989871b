"""Mapping any scalp montage onto one template of 65 electrodes."""

from __future__ import annotations

import functools
import re
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklas._data.block import Layout
from sklas._data.channels import electrode

TEMPLATE_SFREQ = 200.0
TEMPLATE = tuple(
    """
    Fpz AFz Fz FCz Cz CPz Pz POz Oz  Fp1 Fp2 AF7 AF3 AF4 AF8  F7 F5 F3 F1 F2 F4 F6 F8
    FT9 FT7 FC5 FC3 FC1 FC2 FC4 FC6 FT8 FT10  T7 C5 C3 C1 C2 C4 C6 T8
    TP9 TP7 CP5 CP3 CP1 CP2 CP4 CP6 TP8 TP10  P7 P5 P3 P1 P2 P4 P6 P8  PO7 PO3 PO4 PO8 O1 O2
    """.split()
)
_STAND_INS = {"CB1": "O1", "CB2": "O2"}
_NOT_SCALP = re.compile(
    r"EOG|ECG|EKG|EMG|EXG|^STI|STATUS|TRIG|MARKER|EVENT|RESP|^([AM][12]-?)+$|^(REF|GND)$"
)
# The centre of the sphere that fits the standard electrodes, in metres in MNE's head frame.
_CENTRE = (0.0, 0.016, 0.045)


def unification_matrix(layout: Layout) -> NDArray[np.float64]:
    """Return the matrix (65, n_channels) that takes this montage to the template.

    Each channel goes to the nearest template electrode, found by name or else by position. Those
    that share one are averaged, and empty ones are filled by spherical splines.
    """
    if layout.ch_names is None and layout.positions is None:
        raise ValueError(
            "Montages are matched by channel name or position, and these trials have neither. "
            "Pass ch_names=, or give the data as Trials(X, ch_names=...) or mne.Epochs."
        )
    names = layout.ch_names or tuple(f"channel {i}" for i in range(layout.n_channels))
    return _unification_matrix(names, layout.positions or (None,) * len(names))


def used_channels(layout: Layout) -> list[int]:
    """Return the channels that :func:`unification_matrix` reads."""
    return np.flatnonzero(unification_matrix(layout).any(0)).tolist()


@functools.lru_cache(maxsize=256)
def interpolation_matrix(present: tuple[int, ...]) -> NDArray[np.float64]:
    """Return the matrix (65, 65) that rebuilds the template from its `present` rows."""
    import mne

    matrix = np.diag(np.isin(np.arange(len(TEMPLATE)), present)).astype(float)
    if len(present) == len(TEMPLATE):
        return matrix
    info = mne.pick_info(_standard_info(), mne.pick_channels(_standard_info().ch_names, TEMPLATE))
    info["bads"] = [name for row, name in enumerate(TEMPLATE) if row not in present]
    # Interpolating unit impulses reads the matrix out through MNE's public interface.
    impulses = mne.EvokedArray(matrix, info, verbose="error")
    return impulses.interpolate_bads(origin=_CENTRE, verbose="error").data


def standard_positions() -> dict[str, NDArray[np.float64]]:
    """Return the 10-05 electrodes by upper-case name, in metres in MNE's head frame."""
    return {each["ch_name"].upper(): each["loc"][:3] for each in _standard_info()["chs"]}


@functools.lru_cache(maxsize=256)
def _unification_matrix(names: tuple[str, ...], positions: tuple[Any, ...]) -> NDArray[np.float64]:
    standard = standard_positions()
    template = np.array([standard[name.upper()] for name in TEMPLATE]) - _CENTRE
    template /= np.linalg.norm(template, axis=1, keepdims=True)
    assigned, unplaced = np.zeros((len(TEMPLATE), len(names))), []
    for column, (name, position) in enumerate(zip(names, positions, strict=True)):
        site = electrode(name)
        if _NOT_SCALP.search(site):
            continue
        position = standard.get(_STAND_INS.get(site, site), position)
        if position is None:
            unplaced.append(name)
        else:
            assigned[(template @ np.subtract(position, _CENTRE)).argmax(), column] = 1
    present = tuple(np.flatnonzero(assigned.any(1)).tolist())
    advice = "Rename them to 10-05 names such as C3, or give their positions."
    if not present:
        raise ValueError(f"None of the channels {list(names)} can be placed on the scalp. {advice}")
    if unplaced:
        warnings.warn(
            f"The channels {unplaced} cannot be placed and are left out. {advice}", stacklevel=2
        )
    if len(present) < len(TEMPLATE) / 2:
        warnings.warn(
            f"Only {len(present)} of the {len(TEMPLATE)} template electrodes were recorded; the "
            "rest are interpolated.",
            stacklevel=2,
        )
    return interpolation_matrix(present) @ (assigned / assigned.sum(1, keepdims=True).clip(1))


@functools.cache
def _standard_info() -> Any:
    import mne

    montage = mne.channels.make_standard_montage("colin27_1005")
    return mne.create_info(montage.ch_names, TEMPLATE_SFREQ, "eeg").set_montage(montage)
