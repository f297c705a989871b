import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from planted import KINDS, QUICK, as_trials, sines

import sklas
from sklas._training import loop
from sklas.nn import ENCODERS

pytestmark = pytest.mark.gpu
X, y = sines()


@pytest.mark.parametrize("kind", KINDS)
def test_a_gpu_model_predicts_alike_without_a_gpu(kind, tmp_path):
    model = KINDS[kind].make({0: 12, 1: 8}, device="cuda").fit(X, y)
    assert model.score(*sines(seed=1)) == 1
    model.save(tmp_path / "model.safetensors")
    (tmp_path / "job.pickle").write_bytes(pickle.dumps((model, X, model.predict_proba(X))))
    check = (
        "import numpy, pickle, sklas; model, X, expected = pickle.load(open('job.pickle', 'rb'))\n"
        "for each in model, sklas.load('model.safetensors'):\n"
        "    numpy.testing.assert_allclose(each.predict_proba(X), expected, atol=0.01)"
    )
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", check], cwd=tmp_path, env=hidden, check=True)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_every_encoder_agrees_with_the_cpu(encoder):
    model = sklas.LaSClassifier(encoder, prompts={0: "12 Hz", 1: "8 Hz"}, text_encoder="random")
    on_gpu = model.set_params(max_epochs=2, **QUICK).fit(as_trials(X), y).similarity(X)
    np.testing.assert_allclose(model.set_params(device="cpu").similarity(X), on_gpu, atol=0.1)


@pytest.mark.parametrize("encoder", ["eegnet", "conformer"])
def test_steps_do_not_wait_for_the_device(encoder, monkeypatch):
    step = loop._Net.train_step

    def strict_step(net, batch):
        torch.cuda.set_sync_debug_mode("error" if len(net.history) > 1 else "default")
        try:
            return step(net, batch)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(loop._Net, "train_step", strict_step)
    model = sklas.LaSClassifier(encoder, text_encoder="random", max_epochs=4, **QUICK).fit(X, y)
    assert next(model.module_.parameters()).is_cuda
