from types import SimpleNamespace

import mne
import numpy as np
import pytest

from sklas._cli import main

CHANNELS = ["Fp1", "Fp2", "C3", "Cz", "C4", "Pz"]


def simulated_raw(seed, *, sfreq=100, events=("T1", "T2"), n_trials=12, glance=0.0, waves=None):
    """Return trials of 1 s, 2 s apart. Each class adds a sine at its own channel."""
    rng = np.random.default_rng(seed)
    times = np.arange(round(sfreq * (2 * n_trials + 2))) / sfreq
    data = rng.normal(size=(len(CHANNELS), len(times)))
    onsets, codes = 1 + 2 * np.arange(n_trials), np.arange(n_trials) % 2
    for onset, code in zip(onsets, codes, strict=True):
        channel, freq = (waves or [(2, 11), (4, 11)])[code]
        during = (times >= onset) & (times < onset + 1)
        data[channel] += 4 * during * np.sin(2 * np.pi * freq * (times - onset))
        data[0] += glance * code * during * (times > onset + 0.5)
    raw = mne.io.RawArray(1e-5 * data, mne.create_info(CHANNELS, sfreq, "eeg"), verbose="error")
    return raw.set_annotations(mne.Annotations(onsets, 1.0, np.array(events)[codes]))


def write(raw, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    (raw.save if path.suffix == ".fif" else raw.export)(path, verbose="error")
    return path


@pytest.fixture(scope="session")
def lab():
    """Ways to make recordings, and options that train in a moment."""
    classes = ["--class", "T1=left hand", "--class", "T2=right hand"]
    model = ["--text-encoder", "random", "--encoder", "tangent", "--epochs", "12"]
    return SimpleNamespace(raw=simulated_raw, write=write, classes=classes, model=model)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Three subjects' recordings."""
    root = tmp_path_factory.mktemp("recordings")
    for subject in (1, 2, 3):
        write(simulated_raw(subject), root / f"sub-0{subject}_run-1.edf")
    return root


@pytest.fixture
def sklas(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(each) for each in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
