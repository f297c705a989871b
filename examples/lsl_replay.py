"""Decode a recording that is replayed over the Lab Streaming Layer.

    pip install ".[lsl]"
    python examples/lsl_replay.py                                # a simulated SSVEP session
    python examples/lsl_replay.py model.safetensors session.edf  # your own, with a trial at
                                                                 # each annotation

MNE-LSL's player loops the recording. It stands in for an amplifier and a stimulus program.
With real ones, keep ``decode`` and leave out ``THIS_MACHINE_ONLY``.
"""

import argparse
import uuid
from itertools import islice

import mne
import numpy as np
from mne_lsl import lsl
from mne_lsl.player import PlayerLSL

import sklas
from sklas.datasets import simulate_ssvep
from sklas.online import CuedDecoder, DynamicStopping

# Nothing is sent beyond 127.0.0.1, and nothing by multicast or broadcast. An outlet still listens
# on every interface, which liblsl has no setting for.
THIS_MACHINE_ONLY = """
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
MachineAddresses = {}
ListenAddress = 127.0.0.1
[lab]
KnownPeers = {127.0.0.1}
[log]
level = -2
"""


def decode(model, name, delay=0.0):
    """Yield each trial's marker and final decision. A stimulus comes `delay` s after its marker."""
    signal, markers = connect(name), connect(f"{name}-annotations")
    about = signal.get_sinfo()
    live = CuedDecoder(model, sfreq=about.sfreq, channels=about.get_channel_names())
    cues = {}
    while True:
        samples, timestamps = signal.pull_chunk(timeout=0.02)
        for (text,), time in zip(*markers.pull_chunk(), strict=True):
            cues[time + delay] = text
            live.start_trial(time + delay)
        for decision in live.push(samples.T, timestamps):
            if decision.is_final:
                yield cues.pop(decision.onset, None), decision


def connect(name):
    """Open a stream. Streams from two machines also need ``processing_flags=["clocksync"]``."""
    found = lsl.resolve_streams(timeout=10, name=name)
    if not found:
        raise SystemExit(f"No LSL stream is named {name!r}.")
    inlet = lsl.StreamInlet(found[0])
    inlet.open_stream(timeout=10)
    return inlet


def simulate():
    """Return a model fitted on two simulated people, and a continuous recording of a third."""
    X, y, _ = simulate_ssvep([8, 10, 12], n_subjects=3, duration=1.5, strength=3, random_state=0)
    is_new = X.subjects == X.subjects[-1]
    freqs = {label: float(label.removesuffix(" Hz")) for label in np.unique(y)}
    model = DynamicStopping(sklas.FBCCA(freqs), error_rate=0.05, min_time=0.5, stride=0.2)
    model.fit(X[~is_new], y[~is_new])

    volts = 1e-6 * np.hstack(np.asarray(X[is_new]))
    raw = mne.io.RawArray(volts, mne.create_info(X.ch_names, X.sfreq, "eeg"), verbose="error")
    onsets = 1.5 * np.arange(is_new.sum())
    return model, raw.set_annotations(mne.Annotations(onsets, 0, y[is_new]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?", help="a file written by save()")
    parser.add_argument("recording", nargs="?", help="an annotated file that MNE reads")
    parser.add_argument("--trials", type=int, default=6, help="how many to decode")
    args = parser.parse_args()
    if args.model and not args.recording:
        parser.error("give a recording with the model")

    lsl.set_config_content(THIS_MACHINE_ONLY)  # liblsl reads it once, before its first stream.
    if args.model:
        model, raw = sklas.load(args.model), mne.io.read_raw(args.recording, preload=True)
    else:
        model, raw = simulate()
    name = f"sklas-{uuid.uuid4().hex}"
    with PlayerLSL(raw, name=name, source_id=name, annotations_encoding="string"):
        # The player stamps a marker one sample before the sample that it belongs to.
        for cue, decision in islice(decode(model, name, delay=1 / raw.info["sfreq"]), args.trials):
            choice = "no decision" if decision.label is None else decision.label
            print(f"cue {cue} -> {choice} after {decision.duration:.1f} s", flush=True)
