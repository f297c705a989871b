"""The pictures in the documentation, from real recordings and held-out subjects.

python benchmarks/studies_figures.py [NAME ...]
"""

import sys
from pathlib import Path

import pandas as pd
import recordings
from matplotlib import pyplot as plt
from studies_prime import decoder, pool
from studies_tasks import load

from sklas import FBCCA, TRCA, LaSClassifier, inspection
from sklas.adaptation import SubjectAdapter
from sklas.model_selection import with_random_prototypes
from sklas.preprocessing import EuclideanAlignment

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SEEDED = {"random_state": 0, "verbose": False}


def motor_imagery():
    figure, axes = plt.subplots(1, 2, figsize=(8, 3.3), layout="constrained")
    settings = {(0.3, 40): ("eegnet", 12), (8, 30): ("tangent", 12)}
    for ax, (band, (encoder, epochs)) in zip(axes, settings.items(), strict=True):
        X, y, _ = recordings.motor_imagery(band)
        X = EuclideanAlignment().fit_transform(X) if encoder == "tangent" else X
        tested = X.subjects > sorted(set(X.subjects))[-9]
        model = LaSClassifier(encoder, prompts=recordings.HANDS, max_epochs=epochs, **SEEDED)
        model.fit(X[~tested], y[~tested])
        sample = X[tested][::9], y[tested][::9]
        found = inspection.integrated_gradients(model, *sample, words=encoder == "eegnet")
        inspection.ScalpDisplay(found).plot(ax)
        accuracy = model.score(X[tested], y[tested])
        ax.set_title(f"{encoder}, {band[0]}–{band[1]} Hz: accuracy {accuracy:.2f}", size="medium")
        frontal = found.by_frequency[[name[:2] in ("F7", "F8") for name in X.ch_names]].sum(0)
        slow = frontal[found.freqs < 7].sum() / frontal.sum()
        print(band, "gaps:", found.gap, found.word_gap, "share of F7 and F8 below 7 Hz:", slow)
        if found.words:
            save(inspection.WordsDisplay(found).plot().figure_, "words")
    save(figure, "scalp_motor_imagery")


def ssvep():
    X, y, _ = recordings.ssvep()
    tested = X.subjects > 7
    model = LaSClassifier("harmonic", prompts=recordings.ssvep_prompts(), **SEEDED)
    model.fit(X[~tested], y[~tested])
    X, y = X[tested], y[tested]

    figure, axes = plt.subplots(1, 2, figsize=(8.6, 3.3), layout="constrained")
    found = inspection.integrated_gradients(model, X[..., :256], y)
    print("SSVEP gap:", found.gap)
    inspection.ScalpDisplay(found).plot(axes[0])
    inspection.ChannelFrequencyDisplay(found.of("12.25 Hz")).plot(axes[1])
    axes[0].set_title("All classes", size="medium")
    axes[1].set_title("12.25 Hz", size="medium")
    save(figure, "scalp_ssvep")

    figure, axes = plt.subplots(1, 3, figsize=(10.5, 3), layout="constrained")
    fbcca = FBCCA(recordings.frequencies(y), bands=3, n_harmonics=3).fit(X)
    for name, each in {"LaS, harmonic": model, "FBCCA": fbcca}.items():
        times = [0.3, 0.5, 0.75, 1, 1.5, 2, 3]
        inspection.DecisionTimeDisplay.from_estimator(each, X, y, times, name=name, ax=axes[:2])
    curve, first_second = inspection.AdaptationCurveDisplay.from_estimator, X[..., :256]
    adapter = SubjectAdapter(model)
    curve(adapter, first_second, y, [1, 2, 3], unadapted=model, name="SubjectAdapter", ax=axes[2])
    curve(TRCA(), first_second, y, [2, 3], name="TRCA", ax=axes[2])
    save(figure, "curves")


def training():
    task = load("SSVEP", False)
    las = task.las()
    figure, axes = plt.subplots(1, 2, figsize=(8.6, 3.3), layout="constrained")
    model, (_, test) = task.run(las).models["model"][0], task.run(las).folds[0]
    inspection.LossDisplay.from_estimator(model, ax=axes[0])
    inspection.EmbeddingDisplay.from_estimator(model, task.X[test], task.y[test], ax=axes[1])
    save(figure, "training")

    variants = {"LaS": las, "CLS": task.cls(), "random vectors": with_random_prototypes(las)}
    accuracies = {name: task.accuracy(each) for name, each in variants.items()}
    scores = pd.concat(accuracies, names=["estimator", "subject"]).reset_index(name="accuracy")
    save(inspection.PairedDifferenceDisplay.from_scores(scores, "CLS").figure_, "differences")


def prime():
    task = pool(False)
    run = task.run(decoder(task))
    model, test = run.models["model"][0], run.folds[0][1]
    X, y = task.X[test], task.y[test]
    hands = X.datasets == "physionet_mi"
    attention = inspection.AttentionDisplay.from_estimator(model, X[hands])
    print("attention against ERD:", attention.pearson, attention.spearman)
    save(attention.figure_, "attention")
    save(
        inspection.ModulationDisplay.from_estimator(model, X[hands], y[hands]).figure_, "modulation"
    )
    save(inspection.EmbeddingDisplay.from_estimator(model, X[::2], y[::2]).figure_, "shared_space")


def save(figure, name):
    IMAGES.mkdir(parents=True, exist_ok=True)
    figure.savefig(IMAGES / f"{name}.png", dpi=85)
    plt.close(figure)


if __name__ == "__main__":
    figures = {each.__name__: each for each in (motor_imagery, ssvep, training, prime)}
    for name in sys.argv[1:] or figures:
        figures[name]()
