"""``FBCCA.predict`` and ``FBCSPLDA.fit`` against their peers, on simulated data.

    python benchmarks/speed_baselines.py [--toolbox PYTHON]

SSVEP-Analysis-Toolbox needs an old NumPy, so it runs in the interpreter given by ``--toolbox``.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from measure import in_turns, ratio, report
from pyriemann.estimation import Covariances
from pyriemann.spatialfilters import CSP
from scipy import signal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

from sklas import FBCCA, FBCSPLDA
from sklas._signal.filterbank import chebyshev, ssvep_bands
from sklas.datasets import simulate_ssvep

FREQS = 8 + 0.2 * np.arange(40)

# It predicts once for each line that it reads, so the two sides can take turns.
TOOLBOX = """
import sys, numpy as np
from scipy.signal import sosfiltfilt
from SSVEPAnalysisToolbox.algorithms import SCCA_qr
X, freqs, *bank = np.load(sys.argv[1]).values()
angles = 2 * np.pi * np.outer(np.arange(1, 6), np.arange(1, X.shape[2] + 1) / 250)
model = SCCA_qr(weights_filterbank=[n ** -1.25 + 0.25 for n in range(1, 6)])
model.fit(ref_sig=[np.vstack([np.sin(f * angles), np.cos(f * angles)]) for f in freqs])
for _ in sys.stdin:
    bands = np.stack([sosfiltfilt(sos, X) for sos in bank], 1)
    print(*model.predict(list(bands))[0], flush=True)
"""


def fbcca(toolbox, n_repeats, duration):
    X, y, prompts = simulate_ssvep(
        FREQS, n_subjects=1, n_repeats=n_repeats, duration=duration, strength=2, random_state=0
    )
    X, freqs = np.asarray(X, dtype=float), {label: float(label[:-3]) for label in prompts}
    model, found = FBCCA(freqs, sfreq=250, squared=False).fit(X), {}
    jobs = {"sklas": lambda: found.update(sklas=model.predict(X))}
    if toolbox is None:
        print("SSVEP-Analysis-Toolbox is missing, so it is not compared: pass --toolbox.")
        times = in_turns(jobs, 3)
    else:
        with tempfile.TemporaryDirectory() as folder:
            bank = [chebyshev(band, 250) for band in ssvep_bands(5, 250)]
            np.savez(path := Path(folder) / "input.npz", X, list(freqs.values()), *bank)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen([toolbox, "-W", "ignore", "-c", TOOLBOX, path], **pipes) as peer:

                def ask():
                    print(file=peer.stdin, flush=True)
                    found["peer"] = model.classes_[list(map(int, peer.stdout.readline().split()))]

                times = in_turns(jobs | {"peer": ask}, 3)
    accuracy = {f"{side}_accuracy": np.mean(labels == y) for side, labels in found.items()}
    speed = ratio(times["sklas"], times.get("peer", np.nan * times["sklas"]))
    return {"case": "FBCCA.predict", "shape": "x".join(map(str, X.shape))} | speed | accuracy


def fbcsp(shape, sfreq):
    rng, y = np.random.default_rng(0), np.arange(shape[0]) % 2
    X, X_new = rng.standard_normal((2, *shape)) * (
        1 + 0.3 * y[:, None, None] * np.eye(shape[1])[0, :, None]
    )
    branches = []
    for low in range(4, 40, 4):
        sos = signal.cheby2(4, 30, [low - 2, low + 6], "band", output="sos", fs=sfreq)
        band = FunctionTransformer(lambda x, sos=sos: signal.sosfilt(sos, x))
        branches.append(make_pipeline(band, Covariances(), CSP(min(4, shape[1]))))
    lda = LinearDiscriminantAnalysis("lsqr", shrinkage="auto")
    peer = make_pipeline(make_union(*branches), SelectKBest(mutual_info_classif, k=8), lda)
    models = {"sklas": FBCSPLDA(sfreq, n_selected=8), "peer": peer}
    times = in_turns({side: lambda m=m: m.fit(X, y) for side, m in models.items()}, 3)
    accuracy = {f"{side}_accuracy": model.score(X_new, y) for side, model in models.items()}
    case = {"case": "FBCSPLDA.fit", "shape": "x".join(map(str, shape))}
    return case | ratio(times["sklas"], times["peer"]) | accuracy


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toolbox", help="a Python that has SSVEP-Analysis-Toolbox")
    toolbox = parser.parse_args().toolbox
    rows = [fbcca(toolbox, 6, 1.0), fbcca(toolbox, 1, 3.0)]
    rows += [fbcsp((288, 64, 640), 160), fbcsp((120, 22, 1000), 250), fbcsp((100, 8, 256), 128)]
    report("speed_baselines", rows)
