"""``sklas evaluate``."""

from __future__ import annotations

import sys
import textwrap
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sklas import FBCCA, FBCSPLDA
from sklas._cli.console import printable, say
from sklas._cli.output import as_csv, print_table
from sklas._cli.splits import Split, choose_split
from sklas._cli.training import Problem
from sklas._data.atomic import replacing
from sklas._report.findings import DECODER, EYES, RANDOM, Results
from sklas._report.page import render
from sklas.inspection import Attribution, integrated_gradients
from sklas.model_selection import (
    EyeBaseline,
    HeldOut,
    chance_threshold,
    predict_held_out,
    with_random_prototypes,
)

_MOST_EXPLAINED_TRIALS, _MOST_EXPLAINED_SENTENCES = 48, 6


def run(problem: Problem, options: Namespace, report_path: Path, scores_path: Path) -> None:
    """Cross-validate the decoder, a baseline and the controls, and report on them."""
    split = choose_split(problem, options.folds)
    say(split.description)
    eye_channels = EyeBaseline.near_eyes(problem.X.ch_names)
    baseline_name, baseline = _baseline(problem)
    estimators = {DECODER: problem.decoder, baseline_name: baseline}
    if not options.no_controls:
        estimators[RANDOM] = with_random_prototypes(problem.decoder)
        estimators |= {EYES: EyeBaseline()} if eye_channels else {}
    held_out = predict_held_out(
        estimators,
        problem.X,
        problem.y,
        cv=split.folds,
        keep=[DECODER],
        n_jobs=options.jobs,
        verbose=sys.stderr.isatty(),
    )
    results = Results(
        held_out.predictions,
        held_out.scores().drop(columns="dataset"),
        chance_threshold(problem.y, groups=split.groups),
        baseline_name,
        eye_channels,
        reads_numbers=problem.decoder.encoder == "harmonic",
    )
    _print(results)

    attribution = None if options.no_attribution else _explain(problem, held_out)
    page = render(results, attribution, _facts(problem, split), **_tables(problem))
    with replacing(report_path) as report, replacing(scores_path) as scores:
        report.write_text(page, encoding="utf-8")
        scores.write_text(as_csv(results.scores), encoding="utf-8")
    say(f"Wrote {report_path} and {scores_path}")


def _baseline(problem: Problem) -> tuple[str, Any]:
    device = problem.decoder.device
    if len(set(problem.frequencies.values())) == len(problem.classes.prompts):
        return "FBCCA", FBCCA(problem.frequencies, device=device)
    # Bands that the filter has emptied would only handicap the baseline.
    low, high = problem.preparation.band
    edges = np.arange(4, min(40, problem.preparation.sfreq / 2 - 1) - 3, 4).tolist()
    bands = [(edge, edge + 4) for edge in edges if (low or 0) - 4 < edge < (high or np.inf)]
    return "FBCSP-LDA", FBCSPLDA(bands=bands or None, device=device)


def _print(results: Results) -> None:
    print_table(results.summary())
    for finding in results.findings():
        print(f"\n{finding.question} {finding.answer}.")
        print(textwrap.indent(textwrap.fill(printable(finding.evidence), 96), "  "), flush=True)


def _explain(problem: Problem, held_out: HeldOut) -> Attribution:
    say("Explaining the first fold's model.")
    test = held_out.folds[0][1]
    sample = np.random.default_rng(0).permutation(test)[:_MOST_EXPLAINED_TRIALS]
    is_few = sum(map(len, problem.classes.prompts.values())) <= _MOST_EXPLAINED_SENTENCES
    model = held_out.models[DECODER][0]
    return integrated_gradients(
        model, problem.X[sample], problem.y[sample], words=is_few, n_steps=32
    )


def _facts(problem: Problem, split: Split) -> dict[str, str]:
    decoder = problem.decoder
    epochs = f", {decoder.max_epochs} epochs" if decoder.max_epochs else ""
    return {
        "Trials": str(problem),
        "Split": split.description,
        "Filter": "Fourth-order Butterworth, forwards and backwards, on the continuous recording."
        if any(problem.preparation.band)
        else "None.",
        "Channels": ", ".join(problem.preparation.channels),
        "Model": f"Encoder {decoder.encoder}, text encoder {decoder.text_encoder}, "
        f"seed {decoder.random_state}{epochs}.",
    }


def _tables(problem: Problem) -> dict[str, pd.DataFrame]:
    classes = problem.index.groupby("label").agg(
        Events=("event", lambda events: ", ".join(events.unique())), Trials=("event", "size")
    )
    classes.insert(1, "Description", classes.index.map(problem.classes.prompts).map(" / ".join))
    files = problem.index.groupby(["file", "subject"], sort=False).size().rename("Trials")
    return {
        "classes": classes.rename_axis("Class").reset_index(),
        "files": files.rename_axis(["File", "Subject"]).reset_index(),
    }
