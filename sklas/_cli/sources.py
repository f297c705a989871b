"""From what the user typed to recordings: files, folders, BIDS folders and MOABB datasets."""

from __future__ import annotations

import glob
import re
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import mne

from sklas._cli.console import blaming
from sklas._cli.edf import EDF_FAMILY
from sklas._cli.recording import Recording
from sklas._cli.subjects import plain_id, subject_of

_IN_FOLDERS = (*EDF_FAMILY, ".fif", ".fif.gz", ".vhdr", ".set", ".cnt")
_NO_RECORDING = re.compile(r"^\.|[-_](annot|ave|cov|epo|eve|fwd|ica|inv|proj|trans)\.fif")
_FOLDER_FORMATS = (".ds", ".mff", ".mefd")


class _File(NamedTuple):
    path: Path
    subject: str | None = None
    read: Callable[[], Any] | None = None


def open_recordings(options: Namespace) -> list[Recording]:
    """Open each recording once, in the order given. A subject that is unclear is None."""
    wanted = options.subjects and [plain_id(each) for each in options.subjects]
    first, *others = options.recordings
    if not others and first.isidentifier() and not Path(first).exists():
        recordings = list(_from_moabb(first, wanted))
    else:
        files = {file.path.resolve(): file for text in options.recordings for file in _find(text)}
        named = [file._replace(subject=_subject(file, options)) for file in files.values()]
        recordings = [Recording.open(*f) for f in named if not wanted or f.subject in wanted]
        # MNE reads the later parts of a split FIF file together with the first.
        parts = {Path(part).resolve() for each in recordings for part in each.raw.filenames[1:]}
        recordings = [each for each in recordings if Path(each.name).resolve() not in parts]
    if absent := sorted(set(wanted or ()) - {recording.subject for recording in recordings}):
        raise ValueError(f"--subjects: no recording belongs to {absent}. Check the ids.")
    return recordings


def require_subjects(recordings: list[Recording]) -> None:
    """Refuse to guess, because one person on both sides of a split inflates the accuracy."""
    unclear = [recording.name for recording in recordings if recording.subject is None]
    if unclear and len(recordings) > 1:
        raise ValueError(
            f"{unclear[0]}: the name does not say who the subject is. Give --subject-pattern, a "
            r"regular expression such as 'p(\d+)_', or --one-subject if all are one person's."
        )


def _subject(file: _File, options: Namespace) -> str | None:
    if options.one_subject:
        return "1"
    if file.subject and not options.subject_pattern:
        return plain_id(file.subject)
    return subject_of(file.path, options.subject_pattern)


def _find(text: str) -> list[_File]:
    path = Path(text)
    if not path.exists():
        if matches := sorted(glob.glob(text)):  # The shells of Windows leave this to programs.
            return [file for match in matches for file in _find(match)]
        raise ValueError(f"{text}: there is no such file or folder. Check the path.")
    if not path.is_dir() or path.suffix.lower() in _FOLDER_FORMATS:
        return [_File(path)]
    if (path / "dataset_description.json").exists():
        files = _in_bids(path)
    else:
        found = sorted(each for each in path.rglob("*") if not _NO_RECORDING.search(each.name))
        files = [_File(each) for each in found if each.name.lower().endswith(_IN_FOLDERS)]
    if not files:
        raise ValueError(
            f"{text}: the folder holds no recording ({', '.join(_IN_FOLDERS)}). Name files of "
            "other formats one by one."
        )
    return files


def _in_bids(root: Path) -> list[_File]:
    from mne_bids import find_matching_paths, read_raw_bids

    kinds = ["eeg", "ieeg", "meg"]
    found = find_matching_paths(
        root, datatypes=kinds, suffixes=kinds, extensions=list(_IN_FOLDERS), ignore_nosub=True
    )
    return [
        _File(each.fpath, each.subject, partial(read_raw_bids, each))
        for each in sorted(found, key=str)
        if each.split in (None, "01")
    ]


def _from_moabb(name: str, wanted: list[str] | None) -> Iterator[Recording]:
    from sklas.datasets._moabb import find_moabb_dataset

    with blaming(name):
        try:
            dataset = find_moabb_dataset(name)
        except (ValueError, ImportError) as error:
            raise ValueError(f"there is no such file or folder. {error}") from error
    for subject in dataset.subject_list:
        if wanted and plain_id(str(subject)) not in wanted:
            continue
        with mne.use_log_level("error"):
            sessions = dataset.get_data([subject])[subject]
        for session, runs in sessions.items():
            for run, raw in runs.items():
                yield Recording(f"{name}/{subject}/{session}/{run}", raw, str(subject))
