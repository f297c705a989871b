"""The commands and their options."""

from __future__ import annotations

import argparse
import math
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from sklas import __version__

_EXAMPLE = """\
example:
  sklas evaluate recordings/                      # lists the events
  sklas evaluate recordings/ --output results \\
      --class T1="The participant imagines moving the left hand." \\
      --class T2="The participant imagines moving the right hand."
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"sklas: error: {message}. See {self.prog} --help.\n")


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of the ``sklas`` command."""
    with_example: dict[str, Any] = {
        "epilog": _EXAMPLE,
        "formatter_class": argparse.RawDescriptionHelpFormatter,
    }
    parser = _Parser(prog="sklas", description="Decode EEG and sEEG with language.", **with_example)
    parser.add_argument("--version", action="version", version=f"sklas {__version__}")
    parser.add_argument("--traceback", action="store_true", help="show where an error arose")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, **more: Any) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, **more)

    evaluate = command(
        "evaluate", "cross-validate against a baseline and controls; write a report", **with_example
    )
    _add_recordings(evaluate)
    _add_output(evaluate, "DIR", "sklas-report", "folder for report.html and scores.csv")
    _add_trials(evaluate)
    _add_model(evaluate)
    testing = evaluate.add_argument_group("testing")
    testing.add_argument(
        "--folds", type=partial(_count, least=2), default=5, metavar="N", help="at most (5)"
    )
    testing.add_argument("--jobs", type=_count, default=1, metavar="N", help="processes (1)")
    testing.add_argument(
        "--no-controls", action="store_true", help="skip random prototypes and the eye baseline"
    )
    testing.add_argument("--no-attribution", action="store_true", help="skip the explanations")

    fit = command("fit", "train on all the trials; write a model")
    _add_recordings(fit)
    _add_output(fit, "FILE", "model.safetensors", "the model")
    _add_trials(fit)
    _add_model(fit)

    predict = command("predict", "apply a model; write a row for each trial")
    predict.add_argument("model", type=Path, metavar="MODEL", help="written by sklas fit")
    _add_recordings(predict)
    _add_output(predict, "FILE", None, "a CSV file; by default standard output")
    predict.add_argument(
        "--events", nargs="+", metavar="EVENT", help="where trials start; by default as in fit"
    )
    predict.add_argument("--text-encoder", metavar="NAME", help="where the text model now is")
    predict.add_argument("--device", default="auto", help="auto, cpu or cuda")

    command("demo", "see it work on simulated recordings")
    return parser


def _add_recordings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recordings",
        nargs="+",
        metavar="FILES",
        help="EDF, BDF, GDF, FIF, BrainVision or EEGLAB files, folders of them, a BIDS folder, "
        "or the name of a MOABB dataset",
    )
    classes = parser.add_argument_group("classes").add_mutually_exclusive_group()
    classes.add_argument(
        "--class",
        action="append",
        dest="class_options",
        metavar="EVENT=TEXT",
        help="an event and a sentence that describes it; give one for each class",
    )
    classes.add_argument(
        "--classes",
        type=Path,
        dest="class_table",
        metavar="TABLE",
        help="a CSV file with the columns event, description and optionally label",
    )
    subjects = parser.add_argument_group("subjects")
    subjects.add_argument("--subjects", nargs="+", metavar="ID", help="use only these")
    naming = subjects.add_mutually_exclusive_group()
    naming.add_argument(
        "--subject-pattern",
        metavar="REGEX",
        help=r"finds the subject in each path, such as 'p(\d+)_'; "
        "not needed for BIDS, sub-01 or S001R04",
    )
    naming.add_argument("--one-subject", action="store_true", help="all files are one person's")


def _add_output(parser: argparse.ArgumentParser, kind: str, default: str | None, text: str) -> None:
    text += f" ({default})" if default else ""
    parser.add_argument("-o", "--output", type=Path, default=default, metavar=kind, help=text)


def _add_trials(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("trials")
    group.add_argument(
        "--tmin", type=_number, default=0.0, metavar="S", help="start, after the event (0)"
    )
    group.add_argument(
        "--tmax", type=_number, metavar="S", help="end; by default the events' usual duration"
    )
    group.add_argument(
        "--band",
        type=_number,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="pass band in Hz, 0 for no edge (0.3 40, or 4 90 for flicker frequencies)",
    )
    group.add_argument(
        "--channels", nargs="+", metavar="NAME", help="by default all good brain channels"
    )
    group.add_argument(
        "--align", action="store_true", help="whiten each subject by their unlabelled trials"
    )


def _add_model(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    group.add_argument(
        "--encoder",
        metavar="NAME",
        help="such as tangent or conformer (eegnet, or harmonic for flicker frequencies)",
    )
    group.add_argument(
        "--text-encoder", metavar="NAME", help="a model's name or folder, or random (MPNet)"
    )
    group.add_argument("--epochs", type=_count, metavar="N", help="by default set by the data")
    group.add_argument(
        "--seed", type=partial(_count, least=0), default=0, metavar="N", help="for training (0)"
    )
    group.add_argument("--device", default="auto", help="auto, cpu or cuda")


def _number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 0.5")


def _count(text: str, least: int = 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
    return int(text)
