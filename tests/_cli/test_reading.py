import mne
import numpy as np
import pytest
from scipy import signal

from sklas._cli.arguments import make_parser
from sklas._cli.subjects import subject_of
from sklas._cli.training import load_problem


@pytest.fixture
def read(lab):
    def run(*arguments, classes=lab.classes):
        return load_problem(make_parser().parse_args(["fit", *map(str, arguments), *classes]), [])

    return run


def test_the_recording_is_filtered_before_it_is_cut(read, lab, tmp_path):
    raw = lab.raw(0)
    path = lab.write(raw, tmp_path / "a.fif")
    X = read(path, "--band", 2, 20, "--tmin", -0.2, "--tmax", 0.5).X
    sections = signal.butter(4, [2, 20], "bandpass", fs=100, output="sos")
    whole = signal.sosfiltfilt(sections, raw.get_data())
    np.testing.assert_allclose(np.asarray(X)[3], whole[:, 680:750], atol=1e-9)
    assert (X.tmin, len(X)) == (-0.2, 12)


@pytest.mark.parametrize("suffix", [".edf", ".bdf", ".set", ".vhdr"])
def test_every_format_gives_the_same_trials(read, lab, tmp_path, suffix):
    names = ["Stimulus/S  1", "Stimulus/S  2"]
    classes = ["--class", "Stimulus/S 1=left", "--class", "Stimulus/S  2=right"]
    paths = [lab.write(lab.raw(0, events=names), tmp_path / f"a{s}") for s in (".fif", suffix)]
    expected, found = (read(path, classes=classes) for path in paths)
    np.testing.assert_allclose(found.X, expected.X, atol=1e-8)
    assert found.y.tolist() == expected.y.tolist()


def test_triggers_are_events_and_never_signal(read, lab, tmp_path):
    raw = lab.raw(0)
    expected = read(lab.write(raw, tmp_path / "a.fif"), "--band", 0, 0)
    extra = np.zeros((2, raw.n_times))
    extra[:, 100:-100:200] = [1, 2] * 6
    info = mne.create_info(["STI 014", "EOG left"], 100, ["stim", "eeg"])
    raw.set_annotations(None).add_channels([mne.io.RawArray(extra, info)])
    path = lab.write(raw.crop(0.5), tmp_path / "b.fif")
    found = read(path, "--band", 0, 0, classes=["--class", "1=left", "--class", "2=right"])
    assert found.preparation.tmax == 2
    np.testing.assert_array_equal(found.X[..., :100], expected.X)


def test_other_orders_spellings_and_rates_meet(read, lab, tmp_path, capsys):
    other = lab.raw(1, sfreq=250).reorder_channels(["C4", "Pz", "Cz", "C3", "Fp2", "Fp1"])
    other.rename_channels(lambda name: f"EEG {name.upper()}-REF").info["bads"] = ["EEG PZ-REF"]
    lab.write(lab.raw(0), tmp_path / "sub-1.edf")
    lab.write(other, tmp_path / "sub-2.fif")
    problem = read(tmp_path)
    assert (problem.X.sfreq, problem.X.ch_names) == (100, ["Fp1", "Fp2", "C3", "Cz", "C4"])
    assert np.asarray(problem.X).std(2).argmax(1).tolist() == [2, 4] * 12
    assert "Pz missing or bad" in capsys.readouterr().err


def test_trials_in_bad_spans_are_dropped_with_their_labels(read, lab, tmp_path, capsys):
    raw = lab.raw(0)
    raw.annotations.append(3.2, 0.1, "BAD_blink")
    problem = read(lab.write(raw, tmp_path / "a.fif"))
    assert problem.index["onset"][:3].tolist() == [1, 5, 7]
    assert ((np.asarray(problem.X).std(2).argmax(1) == 2) == (problem.y == "T1")).all()
    assert "1 of 12 trials left out" in capsys.readouterr().err


@pytest.mark.parametrize(("mark", "suffix"), [("boundary", ".set"), ("New Segment/", ".fif")])
def test_nothing_crosses_a_break_in_the_recording(read, lab, tmp_path, mark, suffix):
    raw = lab.raw(0)
    raw.annotations.append(7.5, 0, mark)
    expected = read(lab.write(raw, tmp_path / f"a{suffix}"))
    raw[:, 750:] = raw.get_data()[:, 750:] + 1e-2
    found = read(lab.write(raw, tmp_path / f"b{suffix}"))
    assert found.index["onset"][2:4].tolist() == [5, 9]
    np.testing.assert_allclose(found.X, expected.X, atol=1e-7)


def test_two_names_for_one_event_make_one_trial(read, lab, tmp_path, capsys):
    raw = lab.raw(0)
    raw.annotations.append(1.0, 1.0, "769")
    table = tmp_path / "classes.csv"
    table.write_text("event,label,description\nT1,l,left\n769,l,left\nT2,r,right\n")
    problem = read(lab.write(raw, tmp_path / "a.fif"), classes=["--classes", str(table)])
    assert problem.y.tolist() == ["l", "r"] * 6
    assert "left out" not in capsys.readouterr().err


def test_a_folder_of_fif_parts_and_side_files_is_one_recording(read, lab, tmp_path):
    lab.raw(0, sfreq=1000).save(tmp_path / "a_raw.fif", split_size="1.4MB", verbose="error")
    mne.write_events(tmp_path / "a-eve.fif", np.array([[1, 0, 1]]))
    assert (tmp_path / "a_raw-1.fif").exists()
    assert len(read(tmp_path).X) == 12


def test_bids_gives_subjects_events_and_bad_channels(read, lab, folder, tmp_path):
    from mne_bids import BIDSPath, mark_channels, write_raw_bids

    for name, source in zip(("ann", "bob"), sorted(folder.iterdir()), strict=False):
        target = BIDSPath(name, task="hands", datatype="eeg", root=tmp_path)
        raw = mne.io.read_raw(source, verbose="error")
        written = write_raw_bids(raw, target, event_id={"T1": 1, "T2": 2}, verbose="error")
        mark_channels(written, ch_names="Cz", status="bad", verbose="error")
    lab.write(lab.raw(9), tmp_path / "derivatives/sub-eve/eeg/sub-eve_task-hands_eeg.edf")
    problem = read(tmp_path)
    assert problem.index["subject"].value_counts().to_dict() == {"ANN": 12, "BOB": 12}
    assert "Cz" not in problem.X.ch_names
    assert len(read(tmp_path, "--subjects", "bob").X) == 12


def test_a_moabb_dataset_is_read_by_name(read):
    pytest.importorskip("moabb")
    classes = ["--class", "fake1=one", "--class", "fake2=two"]
    problem = read("FakeDataset", "--subjects", 1, 2, classes=classes)
    assert set(problem.index["subject"]) == {"1", "2"}
    assert set(problem.y) == {"fake1", "fake2"}
    assert problem.preparation.tmax == 3


@pytest.mark.parametrize(
    ("path", "pattern", "subject"),
    [
        ("S001R04.edf", None, "1"),
        ("sub-01_task-mi_eeg.vhdr", None, "1"),
        ("Subject 12/run3.gdf", None, "12"),
        ("S01_day2.edf", None, None),
        ("sub-01/anna/2024/run1.edf", None, None),
        ("p7/p12_day2.edf", r"p(\d+)", "12"),
        ("anna/run1.edf", r"(\w+)/run", "ANNA"),
    ],
)
def test_subjects_come_from_usual_names_or_a_pattern(tmp_path, path, pattern, subject):
    assert subject_of(tmp_path / path, pattern) == subject
