"""Networks that have no peer, against their layer-by-layer form, through ``fit`` and ``predict``.

    python benchmarks/speed_textbook.py [NAME ...]

``matmul_share`` is the share of our operator time that goes to matrix products and convolutions:
what no rearrangement can remove.
"""

import re
import sys
import warnings

import numpy as np
import torch
from measure import in_turns, ratio, report
from textbook import layer_by_layer

from sklas import LaSClassifier, PrimeDecoder, Trials
from sklas._data.montage import TEMPLATE

CASES = {
    "eegnet_mi": (32, 250, 250),
    "eegnet_ssvep": (9, 250, 250),
    "eegnet_speech": (10, 750, 250),
    "conformer_speech": (10, 750, 250),
    "ssvepformer": (9, 250, 250),
    "mtsnet": (9, 200, 250),
    "st_transformer": (16, 500, 250),
    "cnn_bigru": (10, 90, 30),
    "duin": (10, 3000, 1000),
    "prime_paper": (65, 800, 200),
}
N_TRIALS = 64


def matmul_share(job):
    with torch.profiler.profile() as profile:
        job()
    spent = {event.key: event.self_cpu_time_total for event in profile.key_averages()}
    products = re.compile(r"aten::.*(mm_?$|convolution|attention)")
    return sum(time for name, time in spent.items() if products.match(name)) / sum(spent.values())


def compare(name):
    n_channels, n_times, sfreq = CASES[name]
    data = np.random.default_rng(0).standard_normal((N_TRIALS, n_channels, n_times), np.float32)
    X, y = Trials(data, sfreq=sfreq, ch_names=TEMPLATE[:n_channels]), np.arange(N_TRIALS) % 4
    params = {"text_encoder": "random", "max_epochs": 1, "batch_size": 32, "validation_fraction": 0}
    model = (
        PrimeDecoder(size="paper", **params)
        if name == "prime_paper"
        else LaSClassifier(name, **params)
    )
    model.set_params(max_epochs=2, verbose=False).fit(X[:4], y[:4])
    for call, job in (("fit", lambda: model.fit(X, y)), ("predict", lambda: model.predict(X))):
        times = in_turns({"sklas": job, "peer": layer_by_layer()(job)}, 2, warm_up=False)
        yield (
            {"case": name, "call": call}
            | ratio(*times.values())
            | {"matmul_share": matmul_share(job)}
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    report(
        "speed_textbook", [row for name in sys.argv[1:] or CASES for row in compare(name)], "case"
    )
