"""Steps must not wait for the device. Tensors on ``meta`` hold no values, so any wait raises."""

import numpy as np
import pytest
import torch
from planted import QUICK, as_trials, describe, sines

import sklas
from sklas._estimators import network
from sklas._training.examples import Examples
from sklas.nn import ENCODERS, Descriptions

SIGNAL, y = sines(n_trials=16)
X = as_trials(SIGNAL, subjects=np.arange(16) // 8)
WORDS = {"prompts": describe({0: 12, 1: 8}), "text_encoder": "random"}
SETTINGS = {"validation_fraction": 0, "device": "cpu"} | QUICK

pytestmark = pytest.mark.filterwarnings("ignore:Only 4 of the 65")


@pytest.fixture(autouse=True)
def one_step_without_values(monkeypatch):
    """Replace training by one step on ``meta``, and note the loss that it gave."""
    losses = []

    def train(objective, batches, run, held_out=None):
        held = batches.examples
        examples = Examples(held.trials, lambda part: held._read(part).to("meta"), held.columns)
        if held.holds_maps:
            examples = examples.with_maps(held._held.to("meta"))
        if isinstance(given := getattr(objective, "_candidates", None), Descriptions):
            objective._candidates = given._replace(vectors=given.vectors.to("meta"))
        elif given is not None:
            objective._candidates = given.to("meta")
        for owner in (batches, getattr(batches, "_peers", batches)):
            tensors = {k: v.to("meta") for k, v in vars(owner).items() if torch.is_tensor(v)}
            vars(owner).update(tensors)
        batches.examples = examples
        batch = next(batches.shuffled(0))
        losses.append(objective.to("meta").train()(batch)["loss"])
        losses[-1].backward()
        objective.to_empty(device="cpu")
        return []

    monkeypatch.setattr(network, "train", train)
    return losses


@pytest.mark.parametrize(
    "run",
    [
        *(
            pytest.param(sklas.LaSClassifier(name, **WORDS, **SETTINGS).fit, id=name)
            for name in ENCODERS
        ),
        pytest.param(
            sklas.CLSClassifier(window=1.0, mask_ratio=0.2, recombination=2, **SETTINGS).fit,
            id="augmented",
        ),
        pytest.param(
            sklas.PrimeDecoder(augment=("band", "montage"), **WORDS, **SETTINGS).fit, id="prime"
        ),
        pytest.param(lambda X, y: sklas.PrimeDecoder(**SETTINGS).pretrain(X), id="pretrain"),
    ],
)
def test_a_step_reads_no_value_back(run, one_step_without_values):
    run(X, y)
    assert [loss.device for loss in one_step_without_values] == [torch.device("meta")]


def test_a_step_that_reads_a_value_back_is_caught():
    class Peeking(torch.nn.Flatten):
        def forward(self, x):
            return super().forward(x) / x.abs().max().item()

    with pytest.raises(RuntimeError, match="meta"):
        sklas.CLSClassifier(Peeking(), **SETTINGS).fit(X, y)
