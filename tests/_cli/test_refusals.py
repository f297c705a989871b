import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


def assert_refused(result, *words):
    (line,) = result.err.splitlines()
    assert result.status == 1
    assert all(word in line for word in words), line
    assert not Path("sklas-report").exists()


@pytest.mark.parametrize(
    ("start", "field", "cause"),
    [
        (236, b"99999999", "header claims"),
        (252, b"9999", "header claims"),
        (256 + 216 * 7, b"99999999", "header claims"),
        (244, b"1e-30   ", "a rate of"),
        (252, b"many", "no valid EDF"),
        (184, b"12      ", "MNE cannot read"),
    ],
)
def test_an_absurd_edf_header_is_refused(sklas, lab, folder, start, field, cause):
    data = bytearray(next(folder.iterdir()).read_bytes())
    data[start : start + len(field)] = field
    Path("odd.edf").write_bytes(data)
    assert_refused(sklas("evaluate", "odd.edf", *lab.classes), "odd.edf", cause)


def test_a_recorder_that_was_not_stopped_is_read(sklas, folder):
    data = bytearray(next(folder.iterdir()).read_bytes())
    data[236:244] = b"-1      "
    Path("open.edf").write_bytes(data)
    assert "T1" in sklas("evaluate", "open.edf").out


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.edf", b"", "no valid EDF"),
        ("a.gdf", b"GDF 1.25" + b"\xff" * 248, "header claims"),
        ("a.fif", b"hello", "MNE cannot read"),
        ("a.docx", b"hello", "MNE cannot read"),
    ],
)
def test_a_file_that_is_no_recording_is_refused(sklas, lab, name, data, cause):
    Path(name).write_bytes(data)
    assert_refused(sklas("evaluate", name, *lab.classes), name, cause)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--class", "T9=feet"], ["sub-01", "no event 'T9'", "'T1', 'T2'"]),
        (["--class", "T9"], ["--class 'T9'", "EVENT="]),
        (["--tmax", "4000"], ["sub-01", "Times are in seconds"]),
        (["--tmin", "2", "--tmax", "1"], ["leave no trial"]),
        (["--band", "8", "70"], ["sub-01", "Nyquist limit of 50"]),
        (["--band", "30", "8"], ["low edge first"]),
        (["--channels", "C3", "Oz"], ["sub-01", "['Oz']"]),
        (["--subjects", "4"], ["no recording belongs to ['4']"]),
        (["--subject-pattern", "("], ["not a regular expression"]),
        (["--subject-pattern", "nobody"], ["sub-01", "finds no subject"]),
        (["--encoder", "eegnett"], ["eegnett", "tangent"]),
        (["--device", "gpu"], ["gpu", "cuda"]),
        (["missing.edf"], ["missing.edf", "no such file"]),
    ],
)
def test_bad_options_get_one_line(sklas, lab, folder, options, words):
    assert_refused(sklas("evaluate", folder, *options, *lab.classes), *words)


def test_unclear_subjects_are_asked_for(sklas, lab):
    paths = [lab.write(lab.raw(seed), Path(f"take{seed}.edf")) for seed in (1, 2)]
    assert_refused(sklas("evaluate", *paths, *lab.classes), "take1.edf", "--subject-pattern")


def test_one_recording_under_two_names_is_refused(sklas, lab, folder):
    shutil.copy(folder / "sub-02_run-1.edf", "sub-09.edf")
    result = sklas("evaluate", folder, "sub-09.edf", *lab.classes)
    assert_refused(result, "sub-09.edf", "same signal", "sub-02")


def test_nan_is_traced_to_its_file_and_channel(sklas, lab):
    raw = lab.raw(0)
    raw[3, 50] = np.nan
    assert_refused(sklas("evaluate", lab.write(raw, Path("a.fif")), *lab.classes), "a.fif", "Cz")


def test_an_input_is_never_overwritten(sklas, lab):
    path = lab.write(lab.raw(0), Path("a.edf"))
    assert_refused(sklas("fit", path, *lab.classes, "-o", path), "one of the inputs")


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "sklas", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "evaluate" in result.stdout
    assert "numpy" not in result.stderr


def test_alignment_does_not_hide_a_copy(sklas, lab, folder):
    shutil.copy(folder / "sub-02_run-1.edf", "sub-03_run-2.edf")
    result = sklas("evaluate", folder, "sub-03_run-2.edf", "--align", *lab.classes)
    assert_refused(result, "sub-03_run-2.edf", "same signal", "sub-02")
