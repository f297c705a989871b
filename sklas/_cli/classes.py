"""The classes: which events belong to each, and the sentences that describe it."""

from __future__ import annotations

import csv
import io
from argparse import Namespace
from dataclasses import dataclass, field
from pathlib import Path

from sklas._cli.console import blaming

_HEADINGS = {
    "event": ("event", "events", "event id", "marker", "trigger", "code", "trial type"),
    "label": ("label", "class", "name"),
    "description": ("description", "descriptions", "prompt", "sentence", "text"),
}


@dataclass
class Classes:
    """``labels`` maps each event to its class, and ``prompts`` each class to its sentences."""

    labels: dict[str, str] = field(default_factory=dict)
    prompts: dict[str, list[str]] = field(default_factory=dict)

    def add(self, event: str, label: str, description: str) -> None:
        """Add an event or a sentence to a class."""
        event, label, description = tidy(event), tidy(label), tidy(description)
        if not event or not description:
            raise ValueError(f"the {'description' if event else 'event'} is empty. Fill it in.")
        if (earlier := self.labels.setdefault(event, label)) != label:
            raise ValueError(
                f"the event {event!r} is in both {earlier!r} and {label!r}. Keep it in one class."
            )
        for other, sentences in self.prompts.items():
            if other != label and description.casefold() in map(str.casefold, sentences):
                raise ValueError(
                    f"{other!r} and {label!r} have the same description. Reword one, or make them "
                    "one class by giving them one label in a --classes table."
                )
        if description not in self.prompts.setdefault(label, []):
            self.prompts[label].append(description)


def tidy(name: str) -> str:
    """Collapse white space, so that ``"S  1"`` in a recording is ``"S 1"`` as it is typed."""
    return " ".join(name.split())


def read_classes(options: Namespace) -> Classes | None:
    """Return the classes of ``--class`` or ``--classes``, or None if neither was given."""
    if not options.class_table and not options.class_options:
        return None
    classes = Classes()
    for option in options.class_options or ():
        event, equals, description = option.partition("=")
        with blaming(f"--class {option!r}"):
            if not equals:
                raise ValueError('write it as EVENT="A sentence that describes it."')
            classes.add(event, event, description)
    with blaming(options.class_table or "--class"):
        for line, row in _table_rows(options.class_table) if options.class_table else ():
            with blaming(f"line {line}"):
                event = row.get("event", row.get("label", ""))
                classes.add(event, tidy(row.get("label", "")) or event, row["description"])
        if len(classes.prompts) < 2:
            raise ValueError(
                f"a decoder chooses between two or more classes, got {list(classes.prompts)}. "
                "Give all that should compete."
            )
    classes.prompts = dict(sorted(classes.prompts.items()))
    return classes


def _table_rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    """Return the number and the named cells of each filled line below the header."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        # The delimiter is the one that makes a header, since sentences are full of commas.
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for header in reader:
                if "description" in (columns := _columns(header)) and len(columns) > 1:
                    rows = [(reader.line_num, row) for row in reader if tidy("".join(row))]
                    if text.count('"') % 2 and rows and "\n" in "".join(rows[-1][1]):
                        raise ValueError(
                            "a double quote is never closed, and hides rows. Close it."
                        )
                    return [(line, _cells(line, row, header, columns)) for line, row in rows]
    except OSError as error:
        raise ValueError(f"cannot be opened ({error.strerror}). Check the path.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError('this is not UTF-8 text. Save it as "CSV UTF-8".') from error
    raise ValueError("no header was found. Start the table with the line: event,description")


def _columns(header: list[str]) -> dict[str, int]:
    cells = [tidy(cell.replace("_", " ")).casefold() for cell in header]
    found = {
        column: [cells.index(name) for name in names if name in cells]
        for column, names in _HEADINGS.items()
    }
    return {column: places[0] for column, places in found.items() if places}


def _cells(line: int, row: list[str], header: list[str], columns: dict[str, int]) -> dict[str, str]:
    if tidy("".join(row[len(header) :])):
        raise ValueError(
            f"line {line} has more cells than the header. Put its description in double quotes."
        )
    return {name: row[place] if place < len(row) else "" for name, place in columns.items()}
