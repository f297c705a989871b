"""The comparator that is trained on class labels."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

import torch
from sklearn.utils._param_validation import StrOptions
from torch import Tensor

from sklas._estimators.encoded import EncoderDecoder
from sklas._training.objectives import Classification, Objective
from sklas.nn.encoders.base import Encoder
from sklas.nn.readouts import Readout


class CLSClassifier(EncoderDecoder):
    """The encoders and training of :class:`LaSClassifier`, with a class head and cross-entropy.

    It shows what the words add. ``candidates`` may be any subset of the classes seen in ``fit``.

    Parameters
    ----------
    encoder : str, torch module, or a class or function that makes one, default="eegnet"
        A name in ``sklas.nn.ENCODERS``, or your own.
    readout : {"class", "language"}, default="class"
        The encoder's usual hidden layers, or the pooling, projection to ``width`` and
        normalisation of LaS, which leaves the supervision as the only difference.
    **others
        As for :class:`LaSClassifier`.

    Attributes
    ----------
    module_ : sklas.nn.Network
        The fitted network.
    history_ : list of dict
        The losses of each epoch.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **EncoderDecoder._parameter_constraints,
        "readout": [StrOptions({"class", "language"})],
    }
    _architecture = (*EncoderDecoder._architecture, "readout")

    def __init__(
        self,
        encoder: Any = "eegnet",
        *,
        candidates: Any = None,
        readout: str = "class",
        width: int | None = None,
        encoder_params: dict[str, Any] | None = None,
        per_subject: bool | str = "auto",
        window: float | None = None,
        stride: float | None = None,
        window_mode: str = "random",
        aggregation: str = "logit",
        decision_time: float | None = None,
        mask_ratio: float = 0.0,
        recombination: int = 0,
        max_epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        validation_fraction: float = 0.2,
        refit: bool = True,
        checkpoint_dir: str | Path | None = None,
        sfreq: float | None = None,
        device: str | torch.device = "auto",
        random_state: Any = None,
        verbose: bool | int | str = "auto",
    ) -> None:
        self.encoder = encoder
        self.candidates = candidates
        self.readout = readout
        self.width = width
        self.encoder_params = encoder_params
        self.per_subject = per_subject
        self.window = window
        self.stride = stride
        self.window_mode = window_mode
        self.aggregation = aggregation
        self.decision_time = decision_time
        self.mask_ratio = mask_ratio
        self.recombination = recombination
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.validation_fraction = validation_fraction
        self.refit = refit
        self.checkpoint_dir = checkpoint_dir
        self.sfreq = sfreq
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _readout(self, encoder: Encoder) -> Readout:
        width = self._width if self.built_with_["readout"] == "language" else None
        return encoder.class_readout(len(self.seen_classes_), width)

    def _objective(self, *, fresh: bool) -> Objective:
        return Classification(self.module_, self._candidates(self.seen_classes_.tolist()))

    def _candidates(self, labels: list[Any]) -> Tensor:
        return torch.tensor(self._seen_columns(labels), device=self._device)
