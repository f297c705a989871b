"""EEG-PRIME."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils._param_validation import StrOptions
from torch import Tensor

from sklas._constraints import NON_NEGATIVE, POSITIVE
from sklas._data.checks import cut_continuous
from sklas._data.trials import Trials
from sklas._estimators.instructed import GATES, InstructedDecoder
from sklas._estimators.network import NetworkDecoder
from sklas._estimators.saving import load
from sklas._estimators.unified import LONGEST_WINDOW, UnifiedDecoder
from sklas._estimators.worded import WordedDecoder
from sklas._objectives.conditioning import ConditionedPrototypes
from sklas._objectives.headsets import AUGMENTATIONS, RandomHeadset
from sklas._objectives.reconstruction import Reconstruction
from sklas._text.embedder import DEFAULT_TEXT_ENCODER
from sklas._training.examples import Examples
from sklas._training.runtime import seeded
from sklas.nn.encoders.base import Recipe
from sklas.nn.network import Network
from sklas.nn.prime import SIZES, PrimeEncoder
from sklas.nn.readouts import CosineReadout

_RECIPES = {
    "paper": Recipe(weight_decay=1e-3, batch_size=256, steps=20_000, epochs=(100, 100)),
    "small": Recipe(
        learning_rate=1e-3, weight_decay=0.05, batch_size=32, steps=1700, epochs=(10, 100)
    ),
}
# Reading a trial costs about as much as training on it, so it pays to hold more than usual.
_CPU_BUDGET_BYTES = 2**31


class PrimeDecoder(InstructedDecoder, UnifiedDecoder):
    """One model over many datasets, montages and tasks.

    Trials become 65 channels at 200 Hz, then a token for each half second. A few queries read the
    tokens, steered by the dataset's instruction and a learned vector for the dataset. The result
    is compared with frozen embeddings of the ``prompts``.

    A trial from a dataset seen in ``fit`` competes among that dataset's labels, and scores
    ``-inf`` for the others, unless ``candidates`` is set. A new dataset needs no refit.

    Parameters
    ----------
    prompts, candidates, text_encoder, center_text
        As for :class:`LaSClassifier`. Equal labels in different datasets are one class.
    instructions : mapping, str or None, default=None
        From each dataset's name to its task, such as ``"Decode motor imagery"``, or one task for
        all. The labels are appended, as in ``"(left vs. right)"``. It can change after fitting.
    size : {"small", "paper"}, optional
        By default that of the pretrained encoder, or else ``"small"``. ``"paper"`` has 20.8 M
        parameters.
    init : path, optional
        A saved ``PrimeDecoder`` whose encoder is the start. Unlike :meth:`pretrain`, it survives
        ``clone``.
    freeze_encoder : bool, default=False
        Keep a pretrained encoder fixed. Its tokens are then computed once, without `augment`.
    augment : sequence of {"montage", "band"}, default=("band",)
        Train on random subsets of electrodes, or random pass bands, to transfer between headsets.
    logit_scale : float, optional
        A fixed factor on the cosines; 1 follows the paper. By default it is learned.
    all_labels : bool, default=False
        In training, let the labels of all datasets compete, as the paper does, not just a trial's
        own dataset's.
    adversary_weight, diversity_weight : float, default=0.5 and 0.001
        Weights of the subject adversary and of the penalty on similar queries; 0 turns one off.
    modulation : {"both", "gamma", "beta", "none"}, default="both"
        The parts of the query modulation that act. Like the next two, it can change after fitting.
    use_instruction, use_dataset_vector : bool, default=True
        With False, every dataset gets the default instruction, or a zero vector.
    window : float, optional
        Seconds read at once; by default the longest trial, up to 10. Shorter trials are masked.
    ch_names : sequence of str, optional
        Channel names, for arrays.
    **others
        As for :class:`LaSClassifier`. Those for training also apply to :meth:`pretrain`.

    Attributes
    ----------
    module_ : sklas.nn.Network
        The fitted network.
    datasets_ : dict
        From each training dataset to its ``"labels"`` and its ``"instruction"``.
    pretrained_ : dict
        After :meth:`pretrain`: the ``"size"``, ``"weights"`` and ``"history"`` of that stage.

    References
    ----------
    Zhang, Jiang, Zhang, Chen, Guo, Li, Ding and Guan, "EEG-PRIME: Prototype-Aligned Representation
    Learning with Multi-Level Conditioning for EEG Decoding", arXiv 2608.13072.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **NetworkDecoder._parameter_constraints,
        **WordedDecoder._parameter_constraints,
        "instructions": [Mapping, str, None],
        "size": [StrOptions(set(SIZES)), None],
        "init": [str, os.PathLike, None],
        "freeze_encoder": ["boolean"],
        "augment": [list, tuple],
        "logit_scale": [POSITIVE, None],
        "all_labels": ["boolean"],
        "adversary_weight": [NON_NEGATIVE],
        "diversity_weight": [NON_NEGATIVE],
        "modulation": [StrOptions(set(GATES))],
        "use_instruction": ["boolean"],
        "use_dataset_vector": ["boolean"],
        "ch_names": ["array-like", None],
    }
    _live_parameters = (*NetworkDecoder._live_parameters, "instructions", "modulation")

    def __init__(
        self,
        *,
        prompts: Mapping[Any, Any] | str | list[str] | None = None,
        instructions: Mapping[str, str] | str | None = None,
        candidates: Any = None,
        size: str | None = None,
        init: str | Path | None = None,
        freeze_encoder: bool = False,
        augment: Sequence[str] = ("band",),
        text_encoder: Any = DEFAULT_TEXT_ENCODER,
        center_text: bool = True,
        logit_scale: float | None = None,
        all_labels: bool = False,
        adversary_weight: float = 0.5,
        diversity_weight: float = 0.001,
        modulation: str = "both",
        use_instruction: bool = True,
        use_dataset_vector: bool = True,
        window: float | None = None,
        stride: float | None = None,
        aggregation: str = "logit",
        decision_time: float | None = None,
        max_epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        validation_fraction: float = 0.2,
        refit: bool = True,
        checkpoint_dir: str | Path | None = None,
        ch_names: Sequence[str] | None = None,
        sfreq: float | None = None,
        device: str | torch.device = "auto",
        random_state: Any = None,
        verbose: bool | int | str = "auto",
    ) -> None:
        self.prompts = prompts
        self.instructions = instructions
        self.candidates = candidates
        self.size = size
        self.init = init
        self.freeze_encoder = freeze_encoder
        self.augment = augment
        self.text_encoder = text_encoder
        self.center_text = center_text
        self.logit_scale = logit_scale
        self.all_labels = all_labels
        self.adversary_weight = adversary_weight
        self.diversity_weight = diversity_weight
        self.modulation = modulation
        self.use_instruction = use_instruction
        self.use_dataset_vector = use_dataset_vector
        self.window = window
        self.stride = stride
        self.aggregation = aggregation
        self.decision_time = decision_time
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.validation_fraction = validation_fraction
        self.refit = refit
        self.checkpoint_dir = checkpoint_dir
        self.ch_names = ch_names
        self.sfreq = sfreq
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def pretrain(self, X: Any, *, mask_ratio: float = 0.5, masked_only: bool = True) -> Self:
        """Train the tokenizer and the transformer without labels. ``fit`` then starts from them.

        Parameters
        ----------
        X : Trials, mne.Epochs, array, mne.io.Raw, or a list of these containers
            Continuous recordings are cut into windows, leaving out spans annotated as bad.
        mask_ratio : float, default=0.5
            The share of tokens to restore.
        masked_only : bool, default=True
            Count the error at masked tokens only, as the paper says, or at all.
        """
        self._validate_params()
        if not 0 < mask_ratio < 1:
            raise ValueError(f"mask_ratio must lie between 0 and 1, got {mask_ratio!r}.")
        with self._transaction(self._kept_by_fit()) as fresh:
            scratch = fresh._view()
            size, weights = scratch._start()
            trials = scratch._as_trials(cut_continuous(X, self.window or LONGEST_WINDOW))
            trials = scratch._fit_layout(trials)
            seed = scratch._seed(trials, None)
            with seeded(seed):
                objective = Reconstruction(SIZES[size], mask_ratio, masked_only)
                objective.load_state_dict(objective.state_dict() | weights)
                scratch._train(objective, trials, None, _RECIPES[size], seed)
            weights = dict(objective.cpu().state_dict())
            fresh.pretrained_ = {"size": size, "weights": weights, "history": scratch.history_}
        return self

    @property
    def dataset_vectors_(self) -> dict[str | None, NDArray[Any]]:
        """Each training dataset's learned vector, of shape (text_width,)."""
        qformer = self._encoder.backbone
        vectors = (qformer.dataset_gain * qformer.dataset_vectors).detach().cpu().numpy()
        return dict(zip(self.datasets_, vectors, strict=True))

    def attention(self, X: Any) -> NDArray[np.float32]:
        """Return how the queries attend: (n_trials, layers, heads, queries, tokens of 0.5 s)."""
        return self._inspect(X, lambda tokens, c: self._encoder.backbone.attention(tokens, None, c))

    def queries(self, X: Any) -> NDArray[np.float32]:
        """Return the queries after each layer: (n_trials, layers, queries, width)."""

        def outputs(tokens: Tensor, context: dict[str, Tensor]) -> Tensor:
            return torch.stack([s.output for s in self._encoder.states(tokens, **context)], 1)

        return self._inspect(X, outputs)

    def _fit(self, trials: Trials, y: NDArray[np.intp]) -> None:
        if unknown := set(self.augment) - set(AUGMENTATIONS):
            raise ValueError(f"augment takes {AUGMENTATIONS}, got {sorted(unknown)}.")
        size, weights = self._start()
        if self.freeze_encoder and not weights:
            raise ValueError("freeze_encoder=True needs a trained encoder: pretrain, or give init.")
        self.built_with_: dict[str, Any] = {
            "size": size,
            "center_text": self.center_text,
            "logit_scale": self.logit_scale,
        }
        trials = self._fit_layout(trials)
        self._fit_datasets(trials.datasets, y)
        self._fit_text()
        seed = self._seed(trials, y)
        with seeded(seed):
            self.module_ = self._build_network().to(self._device)
            front = self._encoder.front
            if weights:
                front.load_state_dict(
                    {name: weights[f"encoder.{name}"] for name in front.state_dict()}
                )
            self._encoder.frozen_front = self.freeze_encoder
            front.requires_grad_(not self.freeze_encoder)
            objective = self._objective(trials, 0.1 if size == "paper" else 1.0)
            self._train(objective, trials, y, _RECIPES[size], seed)
        front.requires_grad_(True)
        self._encoder.frozen_front = False

    def _start(self) -> tuple[str, dict[str, Tensor]]:
        """Return the size, and any weights to start from under the names that pretraining uses."""
        source = (
            self
            if hasattr(self, "pretrained_") or self.init is None
            else load(self.init, device="cpu")
        )
        if not isinstance(source, PrimeDecoder):
            raise ValueError(f"init must be a saved PrimeDecoder, got a {type(source).__name__}.")
        if hasattr(source, "module_"):
            size = source.built_with_["size"]
            weights = source._encoder.front.state_dict(prefix="encoder.")
        elif hasattr(source, "pretrained_"):
            size, weights = source.pretrained_["size"], source.pretrained_["weights"]
        else:
            return self.size or "small", {}
        if self.size not in (None, size):
            raise ValueError(
                f"size={self.size!r}, but the trained encoder is {size!r}. Leave size out."
            )
        return size, weights

    @property
    def _encoder(self) -> PrimeEncoder:
        assert isinstance(self.module_.encoder, PrimeEncoder)
        return self.module_.encoder

    def _build_network(self) -> Network:
        built, text_width = self.built_with_, self.text_.width
        encoder = PrimeEncoder(SIZES[built["size"]], text_width, len(self.datasets_))
        options = {"center": built["center_text"], "whiten": True, "scale": built["logit_scale"]}
        readout = CosineReadout(*encoder.language_layers(), text_width, None, **options)
        return Network(encoder, readout)

    def _objective(self, trials: Trials, transformer_rate: float) -> ConditionedPrototypes:
        descriptions = self._candidates(self.seen_classes_.tolist())
        self.module_.readout.prepare(descriptions)
        own = [np.isin(self.seen_classes_, each["labels"]) for each in self.datasets_.values()]
        return ConditionedPrototypes(
            self.module_,
            descriptions,
            self._instruction_vectors(list(self.datasets_)),
            torch.from_numpy(np.stack(own)),
            RandomHeadset(() if self.freeze_encoder else self.augment),
            n_subjects=int(_subject_numbers(trials).max()) + 1,
            diversity_weight=self.diversity_weight,
            adversary_weight=self.adversary_weight,
            transformer_rate=transformer_rate,
            all_labels=self.all_labels,
        )

    def _examples(self, trials: Trials, y: NDArray[Any] | None) -> Examples:
        columns = NetworkDecoder._context(self, trials)
        if y is not None:
            columns |= self._condition(trials) | {
                "y": torch.from_numpy(y),
                "subject": _subject_numbers(trials),
            }
        return Examples(trials, self._read, columns, _CPU_BUDGET_BYTES)

    @torch.no_grad()
    def _inspect(self, X: Any, read: Callable[[Tensor, dict[str, Tensor]], Tensor]) -> NDArray[Any]:
        found = [
            (at, read(self._encoder.run_front(x), c).cpu()) for at, x, c in self.network_inputs(X)
        ]
        positions = np.concatenate([at for at, _ in found])
        if (
            len(set(positions)) < len(positions)
            or len({values.shape[1:] for _, values in found}) > 1
        ):
            raise ValueError(
                f"Give trials of one length, at most {self.layout_.duration(self.layout_.n_times)}."
            )
        return torch.cat([values for _, values in found]).numpy()[positions.argsort()]

    def _kept_by_fit(self) -> list[str]:
        return super()._kept_by_fit() + ["pretrained_"] * hasattr(self, "pretrained_")

    def _check_saveable(self) -> None:
        if not hasattr(self, "pretrained_"):
            super()._check_saveable()


def _subject_numbers(trials: Trials) -> Tensor:
    numbers, known = np.full(len(trials), -1), trials.has_subject
    numbers[known] = np.unique(trials.groups[known], return_inverse=True)[1]
    return torch.from_numpy(numbers)
