"""Simulated recordings, and public ones through MOABB."""

from sklas.datasets._background import Dataset
from sklas.datasets._moabb import load_moabb
from sklas.datasets._rhythms import simulate_emotion, simulate_motor_imagery
from sklas.datasets._speech import simulate_covert_speech, simulate_speech
from sklas.datasets._ssvep import simulate_ssvep

__all__ = [
    "Dataset",
    "load_moabb",
    "simulate_covert_speech",
    "simulate_emotion",
    "simulate_motor_imagery",
    "simulate_speech",
    "simulate_ssvep",
]
