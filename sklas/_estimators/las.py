"""Language as Supervision."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils._param_validation import StrOptions

from sklas._data.trials import Trials
from sklas._estimators.encoded import EncoderDecoder
from sklas._estimators.worded import WordedDecoder
from sklas._objectives.language import LanguageSupervision
from sklas._text.embedder import DEFAULT_TEXT_ENCODER, TextEmbedder
from sklas._text.lora import LoraTextModel
from sklas._training.objectives import Objective
from sklas.nn.encoders.base import Encoder
from sklas.nn.losses import CONTRASTIVE_LOSSES
from sklas.nn.readouts import CosineReadout, Readout


class LaSClassifier(WordedDecoder, EncoderDecoder):
    """Decode trials by matching them with a sentence for each class.

    An encoder's features h and a sentence's embedding e are mapped into one space, where the score
    is ``s · cos(W_n h, W_t e)``. Because classes are sentences, ``prompts`` and ``candidates`` can
    change after fitting, as can ``decision_time``, ``stride`` and ``aggregation``.

    Parameters
    ----------
    encoder : str, torch module, or a class or function that makes one, default="eegnet"
        A name in ``sklas.nn.ENCODERS``, or your own. ``"linear"`` also takes 2-D features.
    prompts : mapping, str, list of str or None, default=None
        From each label to a sentence or a list of them; or templates with ``{label}``; or None to
        use the labels as text. Training draws one of a class's sentences for each window, and
        prediction averages them. Keep the keys sorted: scikit-learn sometimes replaces labels
        with their ranks.
    candidates : list, optional
        The labels that compete at predict; by default those seen in ``fit``.
    text_encoder : str, path or callable, default="sentence-transformers/all-mpnet-base-v2"
        A sentence-transformers or Hugging Face encoder by name or folder; a function from a list
        of texts to an array (n_texts, width); or ``"random"`` for fixed random vectors.
    lora : bool, default=False
        Also train low-rank updates to the text encoder.
    center_text : bool, default=True
        Centre and whiten embeddings by the training sentences. The paper does not.
    loss : str, optional
        ``"infonce"`` (both directions), ``"neural_to_text"``, ``"text_to_neural"``, ``"siglip"``,
        ``"class_siglip"`` or ``"cross_entropy"``. By default the encoder's, usually InfoNCE.
    width : int, optional
        Width of the shared space. By default the encoder's, usually 256.
    encoder_params : dict, optional
        Keywords for the encoder's class.
    per_subject : bool or "auto", default="auto"
        Give each subject a private front end. ``"auto"`` does so when their electrodes differ.
    window : float, optional
        Seconds that the network reads at once. By default whole trials, or 1 s for ``"harmonic"``.
    stride : float, optional
        Seconds between sliding windows; by default half a window.
    window_mode : {"random", "sliding", "initial"}, default="random"
        Where training windows start. Prediction always slides.
    aggregation : {"logit", "probability", "vote"}, default="logit"
        How a trial's windows are combined. Tied votes go to the higher mean logit.
    decision_time : float, optional
        Seconds of each trial that prediction reads; by default all.
    mask_ratio : float, default=0.0
        The share of each training window that is set to zero, in one span.
    recombination : int, default=0
        Windows added to each epoch for each subject and class, each pieced together from five of
        its trials at the same times.
    max_epochs, batch_size, learning_rate, weight_decay : optional
        For AdamW with a cosine decay. By default the encoder's, with epochs set by the data's size.
    validation_fraction : float, default=0.2
        The share held out for early stopping and calibration: whole subjects, or without ids the
        last trials of each class. With 0 there is neither.
    refit : bool, default=True
        Spend the last quarter of the epochs on all trials, the held-out ones included.
    checkpoint_dir : path, optional
        Where to keep a checkpoint of each epoch. The same call resumes from it.
    sfreq : float, optional
        Sampling rate in Hz, for arrays.
    device : str or torch.device, default="auto"
        ``"auto"`` is CUDA if there is any.
    random_state : int, RandomState or None, default=None
        Fixes the result on a CPU.
    verbose : bool or "auto", default="auto"
        Show a progress bar; ``"auto"`` does so after five seconds, in a terminal or notebook.

    Attributes
    ----------
    module_ : sklas.nn.Network
        The fitted network.
    history_ : list of dict
        The losses of each epoch.

    See Also
    --------
    CLSClassifier : The same networks, trained on class labels.

    References
    ----------
    Wen, Song, Zhang, Li, Jung and Gao, "Teaching neural decoders with language", arXiv 2610.12921.
    This is a reconstruction from its abstract, captions and tables, not a reproduction.

    Examples
    --------
    >>> from sklas.datasets import simulate_motor_imagery
    >>> X, y, prompts = simulate_motor_imagery(n_subjects=2, random_state=0)
    >>> clf = LaSClassifier(prompts=prompts, text_encoder="random", max_epochs=2).fit(X, y)
    >>> clf.predict_proba(X[:3]).shape
    (3, 2)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **EncoderDecoder._parameter_constraints,
        **WordedDecoder._parameter_constraints,
        "lora": ["boolean"],
        "loss": [StrOptions({*CONTRASTIVE_LOSSES, "cross_entropy"}), None],
    }
    _architecture = (*EncoderDecoder._architecture, "center_text")

    def __init__(
        self,
        encoder: Any = "eegnet",
        *,
        prompts: Mapping[Any, Any] | str | list[str] | None = None,
        candidates: Any = None,
        text_encoder: Any = DEFAULT_TEXT_ENCODER,
        lora: bool = False,
        center_text: bool = True,
        loss: str | None = None,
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
        self.prompts = prompts
        self.candidates = candidates
        self.text_encoder = text_encoder
        self.lora = lora
        self.center_text = center_text
        self.loss = loss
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

    def _fit(self, trials: Trials, y: NDArray[np.intp]) -> None:
        if self.lora and TextEmbedder(self.text_encoder).model_name is None:
            raise ValueError("lora=True needs text_encoder to be a model's name or folder.")
        self._fit_text()
        super()._fit(trials, y)

    def _readout(self, encoder: Encoder) -> Readout:
        return encoder.language_readout(
            self.text_.width, self._width, self.built_with_["center_text"]
        )

    def _objective(self, *, fresh: bool) -> Objective:
        descriptions = self._candidates(self.seen_classes_.tolist())
        text_model = LoraTextModel(self.text_.model_name) if fresh and self.lora else None  # type: ignore[arg-type]
        loss = self.loss or self._recipe.loss
        objective = LanguageSupervision(self.module_, descriptions, loss, text_model)
        if fresh:
            self.module_.to(self._device).readout.prepare(descriptions)
            objective.start_scale()
        return objective

    @torch.no_grad()
    def _after_training(self, objective: Objective) -> None:
        if not isinstance(model := getattr(objective, "text_model", None), LoraTextModel):
            return
        texts = list(self.text_.known)
        vectors = dict(zip(texts, model(texts).cpu().numpy(), strict=True))
        self.text_ = TextEmbedder(self.text_encoder, vectors, model.adapter())
        for part in self.module_.readout.modules():
            if isinstance(part, CosineReadout):
                part.recenter(self._candidates(self.seen_classes_.tolist()))
