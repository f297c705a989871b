"""The commands. Each imports its libraries late, so that help and refusals come quickly."""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import asdict

from sklas._cli.console import say


def evaluate(options: Namespace) -> None:
    """Write a report and the scores, or without classes list the events."""
    from sklas._cli.training import load_problem

    paths = [options.output / name for name in ("report.html", "scores.csv")]
    if problem := load_problem(options, paths):
        from sklas._cli import evaluation

        evaluation.run(problem, options, *paths)


def fit(options: Namespace) -> None:
    """Train on all the trials, and save the model with the way that they were cut."""
    from sklas._cli.training import load_problem

    if not (problem := load_problem(options, [options.output])):
        raise ValueError("No model was written, because no classes were given.")
    model = problem.decoder.set_params(verbose=sys.stderr.isatty()).fit(problem.X, problem.y)
    model.preparation_ = asdict(problem.preparation)
    model.set_params(verbose="auto").save(options.output)
    say(f"Wrote {options.output}")


def predict(options: Namespace) -> None:
    """Write a row for each trial."""
    from sklas._cli import prediction

    prediction.run(options)


def demo(options: Namespace) -> None:
    """Decode simulated recordings."""
    from sklas._cli.demo import run

    run()
