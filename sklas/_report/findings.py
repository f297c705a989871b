"""The answers that an evaluation gives, in words."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from sklas.model_selection import paired_tests

DECODER, RANDOM, EYES = "LaS", "Random prototypes", "Eyes only"
_ALPHA = 0.05


class Finding(NamedTuple):
    """A question, its short answer and the evidence. `tone` is "good", "bad" or "open"."""

    question: str
    answer: str
    evidence: str
    tone: str


@dataclass(frozen=True, eq=False)
class Results:
    """What cross-validation measured.

    Attributes
    ----------
    predictions, scores : DataFrame
        By trial and by subject, as from ``sklas.model_selection.HeldOut``.
    threshold : float
        The lowest accuracy that is significant.
    baseline : str
        The name of the classical decoder.
    eye_channels : list of str
        The channels near the eyes.
    reads_numbers : bool
        Whether the decoder takes frequencies from the descriptions.
    """

    predictions: pd.DataFrame
    scores: pd.DataFrame
    threshold: float
    baseline: str
    eye_channels: list[str]
    reads_numbers: bool

    @cached_property
    def hits(self) -> pd.DataFrame:
        """The predictions, with an ``accuracy`` of 0 or 1 for each."""
        right = self.predictions["label"] == self.predictions["predicted"]
        return self.predictions.assign(accuracy=right.astype(float))

    @cached_property
    def accuracy(self) -> pd.Series:
        """Each estimator's accuracy over all held-out trials."""
        return self.hits.groupby("estimator", sort=False)["accuracy"].mean()

    @property
    def unit(self) -> str:
        """What the tests pair: subjects, or the trials of the only one."""
        return "subject" if self.scores["subject"].nunique() > 1 else "trial"

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The family of comparisons."""
        return [(DECODER, name) for name in self.accuracy.index if name != DECODER]

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The decoder's paired tests, by reference."""
        by_trial = self.hits.assign(subject=self.hits["trial"])
        units = self.scores if self.unit == "subject" else by_trial
        return paired_tests(units, self.pairs).set_index("reference")

    def summary(self) -> pd.DataFrame:
        """Return each estimator's means over subjects, as text."""
        groups = self.scores.groupby("estimator", sort=False)
        formats = {
            "accuracy": ("Accuracy", "{:.3f}"),
            "balanced_accuracy": ("Balanced", "{:.3f}"),
            "kappa": ("Kappa", "{:.2f}"),
            "itr": ("Bits/min", "{:.1f}"),
            "fit_seconds": ("Fit (s)", "{:.1f}"),
        }
        table = pd.DataFrame(
            {name: groups[key].mean().map(form.format) for key, (name, form) in formats.items()}
        )
        if self.unit == "subject":
            table.insert(1, "SD", groups["accuracy"].std().map("{:.3f}".format))
        return table.replace("nan", "-").rename_axis("Decoder").reset_index()

    def findings(self) -> list[Finding]:
        """Answer the four questions."""
        return [self._decodes(), self._beats_baseline(), self._is_brain(), self._words_help()]

    def is_above_chance(self, name: str) -> bool:
        """Tell whether an estimator's accuracy reaches the threshold."""
        return bool(self.accuracy[name] >= self.threshold - 1e-12)

    def _decodes(self) -> Finding:
        question, own = "Does it decode?", self.hits[self.hits["estimator"] == DECODER]
        score = (
            f"{DECODER} got {own['accuracy'].sum():.0f} of {len(own)} held-out trials right "
            f"({self.accuracy[DECODER]:.1%})."
        )
        if self.threshold > 1:
            more = "With so few recordings no score could rule out guessing. Add more."
            return Finding(question, "Too few to tell", f"{score} {more}", "open")
        evidence = f"{score} Ruling out guessing at p < 0.05 takes {self.threshold:.1%}."
        if self.is_above_chance(DECODER):
            return Finding(question, "Yes", evidence, "good")
        if self.is_above_chance(self.baseline):
            evidence += f" {self.baseline} does reach that."
        advice = "More trials, a narrower --band or another --encoder may help."
        return Finding(question, "Not shown", f"{evidence} {advice}", "bad")

    def _beats_baseline(self) -> Finding:
        return self._difference("Is it better than the baseline?", self.baseline)

    def _words_help(self) -> Finding:
        question = "Did the words help?"
        if RANDOM not in self.accuracy:
            return Finding(question, "Not checked", "The controls were turned off.", "open")
        finding = self._difference(question, RANDOM)
        note = " Both read the frequencies in the descriptions." if self.reads_numbers else ""
        return finding._replace(evidence=finding.evidence + note)

    def _is_brain(self) -> Finding:
        question = "Is it brain signal?"
        if EYES not in self.accuracy:
            why = "The controls were turned off." if self.eye_channels else _NO_EYE_CHANNELS
            return Finding(question, "Not checked", why, "open")
        channels = ", ".join(name.rstrip(".") for name in self.eye_channels)
        evidence = f"Slow signals at {channels} alone give {self.accuracy[EYES]:.1%}"
        if self.is_above_chance(EYES):
            evidence += (
                ", which is above chance. Eye movements or slow frontal potentials follow the "
                "classes, and any decoder can use them. To test the rhythms alone, run again with "
                "a band such as --band 8 30."
            )
            return Finding(question, "Warning: it may be the eyes", evidence, "bad")
        if not self.is_above_chance(DECODER):
            return Finding(question, "Nothing to explain", f"{evidence}, not above chance.", "open")
        if self._difference(question, EYES).tone != "good":
            evidence += f", not above chance, but not clearly below {DECODER} either. Add trials, "
            return Finding(question, "Eyes not ruled out", f"{evidence}or try --band 8 30.", "open")
        evidence += f", not above chance and below {DECODER}. Other artefacts are not tested."
        return Finding(question, "No sign of the eyes", evidence, "good")

    def _difference(self, question: str, reference: str) -> Finding:
        test = self.tests.loc[reference]
        evidence = f"{DECODER} minus {reference} is {100 * test['difference']:+.1f} points"
        evidence += f" over {test['n']} {self.unit}s"
        if pd.notna(test["p"]):
            interval = f"{100 * test['low']:+.1f} to {100 * test['high']:+.1f}"
            evidence += f" (95% interval {interval}; Holm-corrected p {p_text(test['p_holm'])})"
        if not test["p_holm"] < _ALPHA:
            return Finding(question, "No clear difference", f"{evidence}.", "open")
        if test["difference"] > 0:
            return Finding(question, "Yes", f"{evidence}.", "good")
        return Finding(question, "No, it is worse", f"{evidence}.", "bad")


_NO_EYE_CHANNELS = "No channel has the name of one near the eyes, such as Fp1, AF7 or F7."


def p_text(p: float) -> str:
    """Spell a p-value with its relation, as in ``"= 0.020"``."""
    return "< 0.001" if p < 0.001 else f"= {p:.3f}"
