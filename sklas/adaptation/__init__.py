"""Adapting a fitted model to one person with a few labelled trials."""

from sklas.adaptation._probes import LinearProbe, LPPlusPlus, MLPProbe
from sklas.adaptation._subject import SubjectAdapter
from sklas.adaptation._tuning import DualProLIP, FineTune, ProLIP

__all__ = [
    "DualProLIP",
    "FineTune",
    "LPPlusPlus",
    "LinearProbe",
    "MLPProbe",
    "ProLIP",
    "SubjectAdapter",
]
