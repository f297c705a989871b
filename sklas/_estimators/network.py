"""The base of the estimators that train a network."""

from __future__ import annotations

import copy
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import joblib
import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils._param_validation import StrOptions

from sklas._constraints import COUNT, FRACTION, NON_NEGATIVE, POSITIVE, TWO_OR_MORE
from sklas._data.checks import chunks
from sklas._data.trials import Trials
from sklas._estimators.base import Decoder
from sklas._estimators.saving import restore_module
from sklas._estimators.windowed import WindowedDecoder
from sklas._training.batches import Batches, Sampling
from sklas._training.examples import Examples
from sklas._training.holdout import hold_out
from sklas._training.loop import Run, train
from sklas._training.objectives import Objective
from sklas._training.preparation import behind_front, prepare_backbone, prepare_front, settle_norms
from sklas._training.runtime import agreed_seed, draw_seed
from sklas.nn.encoders.base import Recipe
from sklas.nn.network import Network

_REFIT_SHARE, _FEW_TRIALS, _MOST_PROBES = 0.25, 12, 128


class NetworkDecoder(WindowedDecoder):
    """Trains ``module_``. A subclass builds the network and says what to minimise.

    Attributes
    ----------
    history_ : list of dict
        For each epoch, ``train_loss`` and where they apply ``train_bound`` and ``valid_loss``.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Decoder._parameter_constraints,
        "max_epochs": [COUNT, None],
        "batch_size": [TWO_OR_MORE, None],
        "learning_rate": [POSITIVE, None],
        "weight_decay": [NON_NEGATIVE, None],
        "validation_fraction": [FRACTION],
        "refit": ["boolean"],
        "window": [POSITIVE, None],
        "stride": [POSITIVE, None],
        "aggregation": [StrOptions({"logit", "probability", "vote"})],
        "checkpoint_dir": [str, Path, None],
        "random_state": ["random_state"],
        "verbose": ["verbose", StrOptions({"auto"})],
    }

    max_epochs: int | None
    batch_size: int | None
    learning_rate: float | None
    weight_decay: float | None
    validation_fraction: float
    refit: bool
    window: float | None
    checkpoint_dir: str | Path | None
    random_state: Any
    verbose: bool | int | str

    def _build_network(self) -> Network:
        """Return an untrained network, from fitted attributes alone so that ``load`` can too."""
        raise NotImplementedError

    def _sampling(self) -> Sampling:
        """Say how training windows are drawn."""
        return Sampling(self.layout_.n_times, self._stride, "random", self.layout_.sfreq or 1.0)

    def _window_length(self, trials: Trials, recipe: Recipe) -> int:
        """Return the samples in a window: ``window``, else the recipe's, else the whole trial."""
        shortest = min(trials.layouts, key=lambda layout: layout.n_times)
        if self.window is not None:
            length = shortest.samples(self.window, "window")
            if length > shortest.n_times:
                raise ValueError(
                    f"window={self.window!r} s is longer than trials of "
                    f"{shortest.duration(shortest.n_times)}. Shorten it; times are in seconds."
                )
            return length
        if recipe.window is not None:
            return min(shortest.samples(recipe.window, "window"), shortest.n_times)
        if any(layout.n_times > shortest.n_times for layout in trials.layouts):
            raise ValueError(
                f"The trials differ in length, from {shortest.duration(shortest.n_times)} up. "
                "Set window=, or cut them alike with sklas.preprocessing.Crop."
            )
        return shortest.n_times

    def _seed(self, trials: Trials, y: NDArray[Any] | None) -> int:
        if self.random_state is None and self.checkpoint_dir is not None:
            return int(self._fingerprint(trials, y)[:7], 16)  # A resumed run must split alike.
        return agreed_seed(draw_seed(self.random_state), self._device)

    def _fingerprint(self, trials: Trials, y: NDArray[Any] | None) -> str:
        """Name this run, so that folds and other settings never resume from each other."""
        ignored = ("checkpoint_dir", "verbose", "device")
        params = {k: v for k, v in self.get_params(deep=False).items() if k not in ignored}
        params = {k: _name_of(v) if callable(v) else v for k, v in params.items()}
        sample = trials[:: max(1, len(trials) // 64)]
        signal = [np.asarray(part).tobytes() for _, part in chunks(sample)]
        return joblib.hash([repr(params), repr(trials.layouts), trials.groups, y, signal])

    def _examples(self, trials: Trials, y: NDArray[Any] | None) -> Examples:
        labels = {} if y is None else {"y": torch.from_numpy(y)}
        return Examples(trials, self._read, self._context(trials) | labels)

    def _train(
        self,
        objective: Objective,
        trials: Trials,
        y: NDArray[Any] | None,
        recipe: Recipe,
        seed: int,
        *,
        within_subjects: bool = False,
        prepare: bool = True,
    ) -> None:
        """Train with early stopping, calibrate, and spend the last epochs on all the trials."""
        classes = np.zeros(len(trials), dtype=np.intp) if y is None else y
        held = hold_out(
            trials, classes, self.validation_fraction, seed, within_subjects=within_subjects
        )
        all_rows = np.arange(len(trials))
        kept_rows, held_rows = all_rows[~held], all_rows[held]
        sampling, batch_size = self._sampling(), self.batch_size or recipe.batch_size
        examples = self._examples(trials, y)
        objective.to(examples.device)

        def tiles(rows: NDArray[np.intp]) -> Batches:
            side_by_side = Sampling(sampling.length, sampling.length, sfreq=sampling.sfreq)
            return Batches(examples, rows, side_by_side, batch_size)

        prepare = prepare and y is not None
        if y is not None:
            encoder = self.module_.encoder
            if len(y) < _FEW_TRIALS and examples.n_times > 1 and not examples.is_ragged:
                sampling = replace(
                    sampling, rotate=not (encoder.reads_onset or encoder.frozen_front)
                )
            if prepare:
                prepare_front(encoder, tiles(kept_rows))
            if encoder.frozen_front and sampling.reads_whole(examples):
                examples = behind_front(encoder, tiles(all_rows))
        if prepare:
            prepare_backbone(encoder, tiles(kept_rows))

        batches = Batches(examples, kept_rows, sampling, batch_size)
        fewest, most = recipe.epochs
        epochs = self.max_epochs or min(max(math.ceil(recipe.steps / len(batches)), fewest), most)
        refit_epochs = round(epochs * _REFIT_SHARE) if self.refit and held.any() else 0
        checkpoints: list[Any] = [None, None]
        if self.checkpoint_dir is not None:
            stem = Path(self.checkpoint_dir).expanduser() / self._fingerprint(trials, y)
            checkpoints = [stem.with_suffix(f".{stage}.safetensors") for stage in ("fit", "refit")]
        run = Run(
            epochs=epochs - refit_epochs,
            learning_rate=self.learning_rate or recipe.learning_rate,
            weight_decay=recipe.weight_decay if self.weight_decay is None else self.weight_decay,
            seed=seed,
            checkpoint=checkpoints[0],
            title=type(self).__name__,
            verbose=self.verbose,
        )

        def finish(rows: NDArray[np.intp]) -> None:
            if prepare and encoder.settles_norms:
                settle_norms(encoder, tiles(rows), seed)
            self._after_training(objective)

        self.history_ = train(objective, batches, run, tiles(held_rows) if held.any() else None)
        finish(kept_rows)
        if held.any() and y is not None:
            self._calibrate(trials[held_rows], y[held_rows], self._calibration_lengths(trials))
        if refit_epochs:
            run = replace(
                run,
                epochs=refit_epochs,
                learning_rate=run.learning_rate / 2,
                first_epoch=len(self.history_),
                checkpoint=checkpoints[1],
            )
            if prepare:
                prepare_backbone(encoder, tiles(all_rows))
            probes = trials[kept_rows[:: math.ceil(len(kept_rows) / _MOST_PROBES)]]
            before = 0 if y is None else self._spread(probes)
            self.history_ += train(
                objective, Batches(examples, all_rows, sampling, batch_size), run
            )
            finish(all_rows)
            if before:
                # Further training widens the scores, more than it improves them on new subjects.
                growth = max(1.0, self._spread(probes) / before)
                self.temperatures_ = {n: growth * each for n, each in self.temperatures_.items()}
        for path in filter(None, checkpoints):
            path.unlink(missing_ok=True)

    def _after_training(self, objective: Objective) -> None:
        """Bring any state that lives outside ``module_`` up to date."""

    def _spread(self, trials: Trials) -> float:
        """Return the mean SD of a trial's scores over the training classes that compete in it."""
        scores = self.with_candidates(None)._contest(trials, self.seen_classes_.tolist())
        return float(np.ma.masked_invalid(scores).std(1).mean())

    def _calibration_lengths(self, trials: Trials) -> list[int]:
        """List doubling lengths, so that probabilities hold at any later ``decision_time``."""
        window, longest = self.layout_.n_times, max(layout.n_times for layout in trials.layouts)
        encoder = self.module_.encoder
        shortest = self._sampling().shortest or (window // 2 if encoder.any_length else window)
        shortest = min(max(shortest, encoder.min_times), window)
        lengths = [shortest, window // 2, longest, *(window * 2**step for step in range(6))]
        return sorted({length for length in lengths if shortest <= length <= longest})

    def _saved_state(self) -> dict[str, Any]:
        state = super()._saved_state()
        return state | {"module_": self.module_.state_dict()} if "module_" in state else state

    @classmethod
    def _from_saved_state(cls, state: dict[str, Any]) -> Self:
        estimator = super()._from_saved_state(state)
        if estimator.__sklearn_is_fitted__():
            estimator.module_ = restore_module(estimator._build_network, state["module_"])
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "module_" in state and next(self.module_.parameters()).device.type != "cpu":
            state["module_"] = copy.deepcopy(self.module_).cpu()
        return state


def _name_of(code: Any) -> str:
    """Describe a user's function or module in a way that is the same in every process."""
    return re.sub(r" at 0x\w+", "", repr(code))
