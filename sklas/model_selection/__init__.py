"""Splitting by class, and scoring classes that a model never saw."""

from sklas.model_selection._zero_shot import LeaveClassesOut, with_candidates, zero_shot_scorer

__all__ = ["LeaveClassesOut", "with_candidates", "zero_shot_scorer"]
