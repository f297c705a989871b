"""``fit`` and ``predict`` against braindecode's ``EEGClassifier``, at equal architecture.

    python benchmarks/speed_networks.py [eegnet conformer deepconvnet tsception] [--device cuda]

Both sides take the same simulated float32 array, batch size and number of steps, with no
validation split. A planted slow wave gives the accuracy beside each time something to show.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import torch
from measure import has_peer, in_turns, ratio, report

from sklas import LaSClassifier

SHAPES = {"8x256": 256, "32x250": 250, "22x1000": 250, "64x640": 160}
BATCH_SIZE = 64
PEERS = {
    "eegnet": ("EEGNet", {}),
    "conformer": ("EEGConformer", {}),
    "deepconvnet": ("Deep4Net", {"pool_time_stride": 2}),
    "tsception": ("TSception", {"number_filter_temp": 15, "number_filter_spat": 15}),
}


def simulate(shape, n_trials, seed=0):
    n_channels, n_times = map(int, shape.split("x"))
    X = np.random.default_rng(seed).standard_normal((n_trials, n_channels, n_times), np.float32)
    y = np.arange(n_trials) % 2
    X[y == 1, : n_channels // 2] += np.sin(np.arange(n_times) / 8)
    return X, y


def make_sklas(encoder, shape, epochs, device):
    return LaSClassifier(
        encoder,
        text_encoder="random",
        sfreq=SHAPES.get(shape, 250),
        max_epochs=epochs,
        batch_size=BATCH_SIZE,
        validation_fraction=0,
        device=device,
        random_state=0,
        verbose=False,
    )


def make_peer(encoder, shape, epochs, device):
    from braindecode import EEGClassifier, models

    n_channels, n_times = map(int, shape.split("x"))
    name, sizes = PEERS[encoder]
    module = partial(getattr(models, name), **sizes)
    return EEGClassifier(
        module(n_chans=n_channels, n_outputs=2, n_times=n_times, sfreq=SHAPES.get(shape, 250)),
        optimizer=torch.optim.AdamW,
        lr=1e-3,
        max_epochs=epochs,
        batch_size=BATCH_SIZE,
        train_split=None,
        device=device,
        verbose=0,
    )


def compare(encoder, shape, args):
    X, y = simulate(shape, args.trials)
    X_new, y_new = simulate(shape, args.trials, seed=1)
    makers = {"sklas": make_sklas} | ({"peer": make_peer} if has_peer("braindecode") else {})
    models = {}

    def fit(side, n_trials=None, epochs=args.epochs):
        model = makers[side](encoder, shape, epochs, args.device)
        models[side] = model.fit(X[:n_trials], y[:n_trials])

    for side in makers:
        fit(side, BATCH_SIZE, 1)
    fits = in_turns({side: partial(fit, side) for side in makers}, args.repeats, warm_up=False)
    predicts = in_turns(
        {side: partial(m.predict, X_new) for side, m in models.items()}, args.repeats
    )
    accuracy = {
        f"{side}_accuracy": np.mean(m.predict(X_new) == y_new) for side, m in models.items()
    }
    for call, times in (("fit", fits), ("predict", predicts)):
        speed = ratio(times["sklas"], times.get("peer", np.nan * times["sklas"]))
        yield {"case": f"{encoder} {shape}", "call": call} | speed | accuracy


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoders", nargs="*", default=list(PEERS))
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), help="CHANNELSxTIMES")
    parser.add_argument("--trials", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    for encoder in args.encoders:
        rows = [row for shape in args.shapes for row in compare(encoder, shape, args)]
        report(f"speed_networks_{args.device}", rows, key="case")
