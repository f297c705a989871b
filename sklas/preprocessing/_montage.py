"""Montage unification."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from sklas._constraints import POSITIVE
from sklas._data.checks import with_names
from sklas._data.montage import TEMPLATE, TEMPLATE_SFREQ, unification_matrix
from sklas._data.trials import Trials
from sklas._signal.resampling import resample
from sklas.preprocessing._base import TrialTransformer, apply_in_chunks


class UnifyMontage(TrialTransformer):
    """Bring any scalp montage to the 65 channels and 200 Hz of EEG-PRIME.

    Each channel goes to the nearest template electrode, by its name in any usual spelling
    (``Fc5.``, ``EEG T3``, ``EEG Fp1-REF``) or else by its position. Empty electrodes are filled by
    MNE's spherical splines. EOG, ECG, trigger and reference channels are left out, and a warning
    names any other that cannot be placed.

    Parameters
    ----------
    new_sfreq : float or None, default=200.0
        The new rate in Hz, or None to keep it.
    ch_names : sequence of str, optional
        Channel names, for arrays.
    sfreq : float, optional
        Sampling rate in Hz, for arrays.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "new_sfreq": [POSITIVE, None],
        "ch_names": ["array-like", None],
        "sfreq": [POSITIVE, None],
    }

    def __init__(
        self,
        new_sfreq: float | None = TEMPLATE_SFREQ,
        *,
        ch_names: Sequence[str] | None = None,
        sfreq: float | None = None,
    ) -> None:
        self.new_sfreq = new_sfreq
        self.ch_names = ch_names
        self.sfreq = sfreq

    def _as_trials(self, X: Any, subjects: Any = None) -> Trials:
        return with_names(super()._as_trials(X, subjects), self.ch_names)

    def _transform(self, trials: Trials) -> Trials:
        matrix, layout, rate = unification_matrix(trials.layout), trials.layout, self.new_sfreq

        def unify(data: Any) -> Any:
            return matrix @ (
                data if rate is None else resample(data, layout.rate("UnifyMontage"), rate)
            )

        sfreq = layout.sfreq if rate is None else float(rate)
        data = apply_in_chunks(trials, unify)
        return trials.with_data(data, sfreq=sfreq, ch_names=TEMPLATE, positions=None)
