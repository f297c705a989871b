"""Files written by a released version must open, whole, in every later one.

The files in ``formats/`` were fitted on `planted.sines`. Never rewrite them: for a new format,
add a folder beside them, and a migration.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from planted import as_trials, sines

import sklas

FOLDERS = sorted((Path(__file__).parent / "formats").iterdir())
MODELS = [path for folder in FOLDERS for path in sorted(folder.glob("*.safetensors"))]
X = as_trials(sines(n_trials=4, seed=1)[0], subjects=[1, 1, 2, 2], dataset="planted")


@pytest.mark.filterwarnings("ignore:Only 4 of the 65")
@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_model_gives_its_recorded_probabilities(path):
    expected = json.loads((path.parent / "probabilities.json").read_text())[path.stem]
    np.testing.assert_allclose(sklas.load(path).predict_proba(X), expected, atol=1e-4)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_released_corpus_opens(folder):
    corpus = sklas.Trials.open(folder / "corpus")
    np.testing.assert_allclose(corpus, X, atol=0.01)
    assert (corpus.layout, corpus.groups.tolist()) == (X.layout, X.groups.tolist())
