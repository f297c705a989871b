"""What a fitted model reads, and figures in scikit-learn's style."""

from sklas.inspection._attribution import Attribution, integrated_gradients, saliency
from sklas.inspection._curves import AdaptationCurveDisplay, DecisionTimeDisplay, LossDisplay
from sklas.inspection._differences import PairedDifferenceDisplay
from sklas.inspection._embedding import EmbeddingDisplay
from sklas.inspection._maps import (
    ChannelFrequencyDisplay,
    ChannelTimeDisplay,
    ScalpDisplay,
    WordsDisplay,
)
from sklas.inspection._prime import AttentionDisplay, ModulationDisplay

__all__ = [
    "AdaptationCurveDisplay",
    "AttentionDisplay",
    "Attribution",
    "ChannelFrequencyDisplay",
    "ChannelTimeDisplay",
    "DecisionTimeDisplay",
    "EmbeddingDisplay",
    "LossDisplay",
    "ModulationDisplay",
    "PairedDifferenceDisplay",
    "ScalpDisplay",
    "WordsDisplay",
    "integrated_gradients",
    "saliency",
]
