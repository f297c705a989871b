"""Filter-bank common spatial patterns with linear discriminants."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.covariance import ledoit_wolf_shrinkage, shrunk_covariance
from torch import Tensor

from sklas._constraints import COUNT, FRACTION
from sklas._data.checks import chunks, reference_layout
from sklas._data.trials import Trials
from sklas._estimators.base import Decoder
from sklas._signal.calibration import fit_temperature
from sklas._signal.csp import band_covariances, csp_filters, log_variances, mutual_information
from sklas._signal.filterbank import check_bands
from sklas._signal.scaling import standardize, to_tensor
from sklas._training.holdout import hold_out


class FBCSPLDA(Decoder):
    """The classical motor-imagery baseline: CSP in each band, feature selection, and LDA.

    Each class is set against the rest. In each band, the filters at both ends of the CSP spectrum
    give log-variance features. Those with the most mutual information, and their partners from the
    other end, go to a Ledoit-Wolf LDA. Bands are cut from one FFT, not by recursive filters.

    Parameters
    ----------
    sfreq : float, optional
        Sampling rate in Hz, for arrays.
    candidates : list, optional
        The labels that compete, among those seen in ``fit``.
    bands : sequence of (low, high), optional
        In Hz. By default 4–8, 8–12, ... 36–40, as far as the rate allows.
    n_pairs : int, default=2
        Pairs of filters in each band, as far as there are channels.
    n_selected : int or None, default=4
        Features kept for each class, before their partners. With None all are kept, so
        ``FBCSPLDA(bands=[(8, 30)], n_pairs=3, n_selected=None)`` is plain CSP and LDA.
    validation_fraction : float, default=0.2
        The share held out to calibrate probabilities. The final model uses all trials.
    decision_time : float, optional
        Seconds of each trial that prediction reads.
    device : str or torch.device, default="auto"
        ``"auto"`` is CUDA if there is any.

    Attributes
    ----------
    filters_ : ndarray of shape (n_problems, n_bands, 2 * n_pairs, n_channels)
        Spatial filters. There is a problem for each class, or one for two classes.
    selected_ : ndarray of bool of shape (n_problems, n_bands * 2 * n_pairs)
        The features that are used, and that ``transform`` returns.

    References
    ----------
    Ang, Chin, Wang, Guan and Zhang, "Filter Bank Common Spatial Pattern Algorithm on BCI
    Competition IV Datasets 2a and 2b", 2012.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Decoder._parameter_constraints,
        "bands": ["array-like", None],
        "n_pairs": [COUNT],
        "n_selected": [COUNT, None],
        "validation_fraction": [FRACTION],
    }

    def __init__(
        self,
        sfreq: float | None = None,
        *,
        candidates: Any = None,
        bands: Sequence[tuple[float, float]] | None = None,
        n_pairs: int = 2,
        n_selected: int | None = 4,
        validation_fraction: float = 0.2,
        decision_time: float | None = None,
        device: str | torch.device = "auto",
    ) -> None:
        self.sfreq = sfreq
        self.candidates = candidates
        self.bands = bands
        self.n_pairs = n_pairs
        self.n_selected = n_selected
        self.validation_fraction = validation_fraction
        self.decision_time = decision_time
        self.device = device

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Return the selected log-variance features, of shape (n_trials, n_selected in all)."""
        features = self._features(self._covariances(self.check_input(X)))
        return features.transpose(1, 0, 2)[:, self.selected_]

    def _fit(self, trials: Trials, y: NDArray[np.intp]) -> None:
        self.layout_ = reference_layout(trials)
        sfreq = self.layout_.rate("FBCSPLDA")
        defaults = [(low, low + 4) for low in range(4, 40, 4) if low == 4 or low + 4 < sfreq / 2]
        self.bands_ = check_bands(defaults if self.bands is None else self.bands, sfreq)
        trials = self._conform(trials)
        covariances = self._covariances(trials)
        held = hold_out(trials, y, self.validation_fraction, seed=0)
        if held.any():
            features = self._fit_discriminants(covariances, np.where(held, -1, y))
            temperature, _ = fit_temperature(self._discriminate(features[:, held]), y[held])
            self.temperatures_ = {self.layout_.n_times: temperature}
            if self.decision_time is not None:
                read = self.layout_.samples(self.decision_time, "decision_time")
                self._calibrate(trials[held], y[held], [min(read, self.layout_.n_times)])
        self._fit_discriminants(covariances, y)

    def _score(self, trials: Trials, labels: list[Any]) -> NDArray[np.float64]:
        columns = self._seen_columns(labels)
        scores = np.empty((len(trials), len(columns)))
        for positions, part in chunks(trials):
            features = self._features(self._covariances(part))
            scores[positions] = self._discriminate(features)[:, columns]
        return scores

    def _covariances(self, trials: Trials) -> Tensor:
        size, device = self.layout_.n_channels, self._device
        covariances = torch.empty(len(trials), len(self.bands_), size, size, device=device)
        for positions, part in chunks(trials):
            x = standardize(to_tensor(part, device))
            found = band_covariances(x, self.bands_, self.layout_.rate("FBCSPLDA"))
            covariances.index_copy_(0, torch.from_numpy(positions).to(device), found)
        return covariances

    def _features(self, covariances: Tensor) -> NDArray[Any]:
        filters = torch.tensor(self.filters_, device=covariances.device)
        return log_variances(covariances, filters).cpu().numpy()

    def _discriminate(self, features: NDArray[Any]) -> NDArray[np.float64]:
        scores = np.einsum("pnf,pf->np", features, self.coef_) + self.intercept_
        return np.hstack([-scores, scores]) / 2 if len(self.coef_) == 1 else scores

    def _fit_discriminants(self, covariances: Tensor, y: NDArray[Any]) -> NDArray[Any]:
        """Fit on the trials whose `y` is not -1, and return the features of all."""
        n_classes, n_channels = len(self.seen_classes_), covariances.shape[-1]
        targets = np.arange(n_classes == 2, n_classes)
        filters = csp_filters(
            covariances, *(to_tensor(a, covariances.device) for a in (y, targets))
        )
        n_pairs = min(self.n_pairs, n_channels // 2)
        self.filters_ = filters[:, :, list(range(-n_pairs, n_pairs)) or [0]].cpu().numpy()
        features, used = self._features(covariances), y >= 0

        self.selected_ = np.zeros((len(targets), features.shape[2]), dtype=bool)
        self.coef_, self.intercept_ = np.zeros(self.selected_.shape), np.zeros(len(targets))
        for problem, target in enumerate(targets):
            own, is_target = features[problem, used], y[used] == target
            information = mutual_information(torch.from_numpy(own), torch.from_numpy(is_target))
            chosen = self.selected_[problem]
            chosen[np.argsort(-information.numpy(), kind="stable")[: self.n_selected]] = True
            # Partners mirror each other in a band: the j-th largest and the j-th smallest.
            chosen |= chosen.reshape(len(self.bands_), -1)[:, ::-1].flatten()
            self.coef_[problem, chosen], self.intercept_[problem] = _lda(own[:, chosen], is_target)
        return features


def _lda(features: NDArray[Any], is_target: NDArray[np.bool_]) -> tuple[NDArray[Any], float]:
    """Return weights and an intercept for the log-odds, even from one trial of each class."""
    means = np.stack([features[~is_target].mean(0), features[is_target].mean(0)])
    residuals = features - means[is_target.astype(int)]
    spread = residuals.std(0) + 1e-3 * np.abs(means[1] - means[0]).max() + 1e-12
    residuals /= spread
    shrinkage = ledoit_wolf_shrinkage(residuals, assume_centered=True)
    covariance = shrunk_covariance(
        residuals.T @ residuals / len(residuals), np.clip(shrinkage, 0, 1)
    )
    covariance += 1e-3 * np.eye(len(spread))
    weights = np.linalg.solve(covariance, (means[1] - means[0]) / spread) / spread
    return weights, np.log(is_target.sum() / (~is_target).sum()) - weights @ means.mean(0)
