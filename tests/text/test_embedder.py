import multiprocessing
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from planted import QUICK, sines

import sklas
from sklas._text import embedder, lora
from sklas._text.cache import cached_embeddings
from sklas._text.embedder import TextEmbedder

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERT = "google-bert/bert-base-uncased"
TEXTS = ["The left hand moves.", "Moving the left hand.", "A flicker at 12 Hz."]


def forbid_loading(monkeypatch):
    for module in (embedder, lora):
        monkeypatch.setattr(module, "load_text_model", lambda name: pytest.fail(f"loaded {name}"))


def test_a_model_is_loaded_once_and_also_from_a_folder(tmp_path, monkeypatch):
    vectors = TextEmbedder(MINILM)(TEXTS)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3
    TextEmbedder(MINILM).load_model().save(str(tmp_path))
    np.testing.assert_allclose(TextEmbedder(tmp_path)(TEXTS), vectors, atol=1e-5)
    forbid_loading(monkeypatch)
    np.testing.assert_array_equal(TextEmbedder(MINILM)(TEXTS[::-1]), vectors[::-1])


def test_a_plain_encoder_is_mean_pooled():
    from transformers import AutoModel, AutoTokenizer

    with torch.no_grad():
        tokens = AutoTokenizer.from_pretrained(BERT)(TEXTS[0], return_tensors="pt")
        expected = AutoModel.from_pretrained(BERT)(**tokens).last_hidden_state[0].mean(0)
    np.testing.assert_allclose(TextEmbedder(BERT)(TEXTS)[0], expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_parallel_processes_compute_each_text_once(tmp_path, monkeypatch):
    monkeypatch.setenv("SKLAS_CACHE", str(tmp_path))

    def compute(texts):
        (tmp_path / f"computed by {os.getpid()}").touch()
        return np.random.default_rng(0).random((len(texts), 100_000), dtype=np.float32)

    context = multiprocessing.get_context("fork")
    workers = [
        context.Process(target=cached_embeddings, args=("m", TEXTS, compute)) for _ in range(4)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert len(list(tmp_path.glob("computed*"))) == 1
    next(tmp_path.rglob("*.npy")).write_bytes(b"torn")
    assert np.isfinite(cached_embeddings("m", TEXTS, compute)).all()


def test_random_vectors_are_fixed_for_good():
    vectors = TextEmbedder("random")(["left", "right"])
    np.testing.assert_allclose(vectors[:, 0], [0.014583, 0.012705], atol=1e-6)


def test_without_a_network_the_error_says_how_to_give_a_folder(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        offline = {"HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path), "SKLAS_CACHE": str(tmp_path)}
        code = "import sklas; sklas.LaSClassifier('linear').fit([[0], [1]], ['a', 'b'])"
        run = subprocess.run(
            [sys.executable, "-c", code], env=os.environ | offline, capture_output=True, text=True
        )
    assert "ValueError" in run.stderr.splitlines()[-1]
    assert "local folder" in run.stderr.splitlines()[-1]


def test_a_callable_that_returns_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="for 3 texts"):
        TextEmbedder(lambda texts: np.ones(5))(TEXTS)


@pytest.mark.parametrize("name", [MINILM, BERT, "FacebookAI/roberta-base"])
def test_lora_trains_saves_and_scores_new_sentences(name, tmp_path, monkeypatch):
    X, y = sines()
    prompts = {0: "A fast flicker.", 1: "A slow flicker."}
    model = sklas.LaSClassifier(
        prompts=prompts, text_encoder=name, lora=True, max_epochs=8, **QUICK
    )
    assert model.fit(X, y).score(*sines(seed=1)) == 1
    model.save(tmp_path / "model")
    with monkeypatch.context() as patched:
        forbid_loading(patched)
        loaded = sklas.load(tmp_path / "model")
        np.testing.assert_array_equal(loaded.similarity(X), model.similarity(X))
    anew = TextEmbedder(name, adapter=loaded.text_.adapter)([prompts[0]])
    np.testing.assert_allclose(anew, model.text_([prompts[0]]), atol=1e-4)
    assert np.abs(anew - TextEmbedder(name)([prompts[0]])).max() > 1e-3
    loaded.set_params(prompts={0: "A fast flicker!", 1: "A slow flicker!"})
    assert loaded.score(X, y) == 1
