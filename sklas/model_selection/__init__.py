"""Comparing estimators, paired statistics, controls, and scoring classes that were never seen."""

from sklas._wrappers import with_candidates
from sklas.model_selection._comparison import HeldOut, compare, predict_held_out
from sklas.model_selection._controls import EyeBaseline, chance_threshold, with_random_prototypes
from sklas.model_selection._statistics import holm, paired_differences, paired_tests
from sklas.model_selection._zero_shot import LeaveClassesOut, zero_shot_scorer

__all__ = [
    "EyeBaseline",
    "HeldOut",
    "LeaveClassesOut",
    "chance_threshold",
    "compare",
    "holm",
    "paired_differences",
    "paired_tests",
    "predict_held_out",
    "with_candidates",
    "with_random_prototypes",
    "zero_shot_scorer",
]
