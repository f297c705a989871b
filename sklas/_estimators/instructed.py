"""What EEG-PRIME knows of each dataset: its instruction, its vector and its own labels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from sklas._data.trials import Trials
from sklas._estimators.worded import WordedDecoder
from sklas._signal.calibration import fit_temperature
from sklas._text.sentences import as_sentences

GATES = {"both": (1.0, 1.0), "gamma": (1.0, 0.0), "beta": (0.0, 1.0), "none": (0.0, 0.0)}
_NO_INSTRUCTION = "Default"


class InstructedDecoder(WordedDecoder):
    """Tells the network each trial's condition, and keeps a trial to its dataset's labels."""

    instructions: Mapping[str, str] | str | None
    modulation: str
    use_instruction: bool
    use_dataset_vector: bool

    def _fit_datasets(self, datasets: NDArray[Any], y: NDArray[np.intp]) -> None:
        names = list(dict.fromkeys(datasets))
        if (
            isinstance(self.instructions, Mapping)
            and None not in names
            and not self.instructions.keys() & names
        ):
            raise ValueError(
                f"instructions is for the datasets {list(self.instructions)}, but X holds {names}. "
                "Use the names given to Trials(X, dataset=...)."
            )
        self.datasets_: dict[str | None, dict[str, Any]] = {}
        for name in names:
            labels = self.seen_classes_[np.unique(y[datasets == name])].tolist()
            self.datasets_[name] = {"labels": labels, "instruction": self._task(name)}

    def _task(self, dataset: str | None) -> str | None:
        given: Any = self.instructions
        if isinstance(given, Mapping) and dataset is None and len(given) == 1:
            given = next(iter(given.values()))
        task = given.get(dataset) if isinstance(given, Mapping) else given
        if task is None:
            return self.datasets_.get(dataset, {}).get("instruction")
        return as_sentences(task, f"The instruction for {dataset!r}")[0]

    def _wordings(self, dataset: str | None) -> list[str]:
        """Return a dataset's default, generic and specific instruction."""
        task = self._task(dataset)
        if task is None or not self.use_instruction:
            return [_NO_INSTRUCTION] * 3
        labels = self.datasets_[dataset]["labels"] if dataset in self.datasets_ else self.classes_
        names = sorted(
            str(self.code_names_.get(label, label)).replace("_", " ") for label in labels
        )
        specific = task if task.endswith(")") else f"{task.rstrip('.')} ({' vs. '.join(names)})"
        return [_NO_INSTRUCTION, task, specific]

    def _instruction_vectors(self, datasets: list[Any]) -> Tensor:
        return torch.stack(
            [F.normalize(torch.from_numpy(self.text_(self._wordings(d)))) for d in datasets]
        )

    def _all_texts(self) -> Iterator[str]:
        yield from super()._all_texts()
        for name in (
            *self.datasets_,
            *(self.instructions if isinstance(self.instructions, Mapping) else ()),
        ):
            yield from self._wordings(name)

    def _condition(self, trials: Trials) -> dict[str, Tensor]:
        number = {name: i for i, name in enumerate(self.datasets_)}
        task = torch.from_numpy(trials.per_trial(lambda layout: number.get(layout.dataset, -1)))
        gates = torch.tensor(GATES[self.modulation]).expand(len(trials), 2)
        return {"task": task, "dataset": (task + 1) * self.use_dataset_vector, "modulation": gates}

    def _context(self, trials: Trials) -> dict[str, Tensor]:
        names = list(dict.fromkeys(layout.dataset for layout in trials.layouts))
        rows = trials.per_trial(lambda layout: names.index(layout.dataset))
        instruction = self._instruction_vectors(names)[:, 2][rows]
        return super()._context(trials) | self._condition(trials) | {"instruction": instruction}

    def _competing(self, trials: Trials, labels: list[Any]) -> NDArray[np.bool_]:
        def competing(dataset: str | None) -> list[bool]:
            in_domain = self.candidates is None and dataset in self.datasets_
            return [not in_domain or label in self.datasets_[dataset]["labels"] for label in labels]

        return trials.per_trial(lambda layout: competing(layout.dataset))

    def _calibrate(self, trials: Trials, y: NDArray[np.intp], lengths: list[int]) -> None:
        # Rates differ, so lengths in samples mean nothing here: one temperature serves all.
        scores = self.with_candidates(None)._contest(trials, self.seen_classes_.tolist())
        self.temperatures_ = {1: fit_temperature(scores, y)[0]}
