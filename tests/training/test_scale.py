"""Checkpoints, several processes and a cluster. Everything binds to 127.0.0.1."""

import os
import signal
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
from confinement import own_network
from planted import KINDS, as_trials, sines
from sklearn.model_selection import GridSearchCV, cross_val_score

import sklas
from sklas import Trials

pytestmark = pytest.mark.filterwarnings("ignore:Only 4 of the 65")
X, y = sines()
PRELUDE = f"""
import os, signal, sys, torch
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from planted import KINDS, as_trials, sines
from sklas._training import loop
torch.set_num_threads({torch.get_num_threads()})
X, y = sines()
model = KINDS["PrimeDecoder"].make({{0: 12, 1: 8}}, batch_size=16, max_epochs=8, augment=["band"])
step = loop._Net.train_step
"""


def start(code, cwd, **environment):
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + textwrap.dedent(code)]
    return subprocess.Popen(command, cwd=cwd, env=os.environ | environment)


@pytest.mark.parametrize("killed_in", [3, 7], ids=["first stage", "refit"])
def test_a_killed_run_resumes_to_the_same_weights(killed_in, tmp_path, monkeypatch):
    code = f"""
    def fatal_step(net, batch):
        if net.module_.epoch == {killed_in}:
            os.kill(os.getpid(), signal.SIGKILL)
        return step(net, batch)
    loop._Net.train_step = fatal_step
    model.set_params(checkpoint_dir="checkpoints").fit(X, y)
    """
    assert start(code, tmp_path).wait(300) == -signal.SIGKILL
    params = {"batch_size": 16, "max_epochs": 8, "augment": ["band"]}
    alone = KINDS["PrimeDecoder"].make({0: 12, 1: 8}, **params).fit(X, y)

    epochs, step = set(), sklas._training.loop._Net.train_step
    monkeypatch.setattr(
        "sklas._training.loop._Net.train_step",
        lambda net, batch: epochs.add(net.module_.epoch) or step(net, batch),
    )
    resumed = KINDS["PrimeDecoder"].make(
        {0: 12, 1: 8}, checkpoint_dir=tmp_path / "checkpoints", **params
    )
    resumed.fit(X, y)
    assert min(epochs) == killed_in
    torch.testing.assert_close(
        resumed.module_.state_dict(), alone.module_.state_dict(), rtol=0, atol=0
    )
    assert (resumed.history_, resumed.temperatures_) == (alone.history_, alone.temperatures_)
    assert not list((tmp_path / "checkpoints").iterdir())


def test_two_processes_see_disjoint_batches_and_end_equal(tmp_path):
    code = """
    seen = []
    def noting_step(net, batch):
        if net.module_.epoch == 0:
            seen.extend(batch["x"][:, 0, 0].tolist())
        return step(net, batch)
    model.set_params(random_state=None).pretrain(X)
    loop._Net.train_step = noting_step
    model.fit(X, y)
    torch.save((seen, model.module_.state_dict(), model.score(X, y)), os.environ["RANK"])
    """
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # The store would listen on every interface, so it is a file, and gloo keeps to loopback.
    code = f"""
    torch.distributed.init_process_group(
        "gloo", "file://{tmp_path}/store", rank=int(os.environ["RANK"]), world_size=2
    ){code}"""
    shared = {
        "WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
    }
    workers = [start(code, tmp_path, RANK=rank, LOCAL_RANK=rank, **shared) for rank in "01"]
    try:
        assert [worker.wait(300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    (first, weights, score), (second, other_weights, _) = (torch.load(tmp_path / r) for r in "01")
    assert len(first) == len(second) == 16
    assert len({*first, *second}) == 32
    torch.testing.assert_close(weights, other_weights, rtol=0, atol=0)
    assert score > 0.9


def test_torchrun_trains_an_unchanged_script(tmp_path):
    code = """
    model = KINDS["LaSClassifier"].make({0: 12, 1: 8}, random_state=None).fit(X, y)
    torch.save((model.module_.state_dict(), model.score(X, y)), os.environ["RANK"])
    """
    (tmp_path / "job.py").write_text(PRELUDE + textwrap.dedent(code))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command = [*own_network(), *torchrun, "--master-addr=127.0.0.1", "job.py"]
    on_cpu = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(command, cwd=tmp_path, env=on_cpu, check=True, timeout=300)
    (weights, score), (other_weights, _) = (torch.load(tmp_path / rank) for rank in "01")
    torch.testing.assert_close(weights, other_weights, rtol=0, atol=0)
    assert score > 0.9


def test_search_on_a_dask_cluster_with_trials_on_disk(tmp_path):
    from distributed import Client, LocalCluster

    as_trials(X).append_to(tmp_path)
    model = KINDS["LaSClassifier"].make({0: 12, 1: 8}, max_epochs=6)
    expected = cross_val_score(model, as_trials(X), y, cv=2, scoring="neg_log_loss").mean()
    search = GridSearchCV(
        model, {"max_epochs": [1, 6]}, cv=2, scoring="neg_log_loss", n_jobs=2, refit=False
    )
    addresses = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **addresses) as cluster,
        Client(cluster) as client,
    ):
        with joblib.parallel_config(backend="dask"):
            search.fit(Trials.open(tmp_path), y)
        assert any(client.run(lambda: "sklas._training.loop" in sys.modules).values())
    np.testing.assert_allclose(search.cv_results_["mean_test_score"][1], expected, atol=1e-3)
