import re
from pathlib import Path

import pandas as pd
import pytest

REPORT, SCORES = Path("sklas-report/report.html"), Path("sklas-report/scores.csv")
BRIEF = ["--no-attribution", "--folds", "2"]


def test_without_classes_the_events_are_listed(sklas, folder):
    result = sklas("evaluate", folder)
    assert result.status == 0
    assert result.out.splitlines()[1].split() == ["T1", "18", "3", "1.0"]
    assert not REPORT.parent.exists()


def test_brain_signal_is_reported_and_all_text_stays_text(sklas, lab, folder):
    Path("classes.csv").write_text(
        "event,label,description\nT1,<script>a</script>,left <img src=x>\nT2,$\\b$,right {{7*7}}\n"
    )
    text = ["--text-encoder", "sentence-transformers/all-MiniLM-L6-v2"]
    lab.write(lab.raw(4), Path("p=1+1_a.edf"))
    pattern = ["--subject-pattern", r"(\d\d|=1\+1)_"]
    result = sklas(
        "evaluate", folder, "p=1+1_a.edf", "--classes", "classes.csv", *pattern, *lab.model, *text
    )
    assert result.status == 0, result.err
    assert "4 folds by subject" in result.err
    assert "Does it decode? Yes." in result.out
    assert "Is it brain signal? No sign of the eyes." in result.out

    scores = pd.read_csv(SCORES).pivot(index="subject", columns="estimator", values="accuracy")
    assert scores.index.tolist() == ["'=1+1", "1", "2", "3"]
    assert (scores[["LaS", "FBCSP-LDA", "Random prototypes"]] > 0.9).all(axis=None)
    page = REPORT.read_text(encoding="utf-8")
    assert "&lt;script&gt;a" in page
    assert "<script" not in page
    assert "{{7*7}}</mark>" in page
    assert re.findall(r'<img src="?(.{10})', page) == ["data:image"] * 4


def test_eye_movements_raise_the_flag(sklas, lab):
    paths = [lab.write(lab.raw(run, glance=5), Path(f"S001R0{run}.edf")) for run in (1, 2)]
    result = sklas("evaluate", *paths, *lab.classes, *lab.model, *BRIEF)
    assert "by file, because there is one subject" in result.err
    assert "it may be the eyes" in result.out
    assert "it may be the eyes" in REPORT.read_text(encoding="utf-8")


def test_noise_is_not_said_to_decode(sklas, lab):
    path = lab.write(lab.raw(0, n_trials=30, waves=[(2, 11), (2, 11)]), Path("a.edf"))
    result = sklas("evaluate", path, *lab.classes, *lab.model, *BRIEF, "--no-controls")
    assert "by time, because there is one file" in result.err
    assert "Does it decode? Not shown." in result.out
    assert "Is it brain signal? Not checked." in result.out


def test_overlapping_trials_of_one_file_never_straddle_a_split(lab, tmp_path):
    from sklas._cli.arguments import make_parser
    from sklas._cli.splits import choose_split
    from sklas._cli.training import load_problem

    path = lab.write(lab.raw(0), tmp_path / "a.edf")
    options = make_parser().parse_args(["evaluate", str(path), *lab.classes, "--tmax", "2.5"])
    train, test = choose_split(load_problem(options, []), 3).folds[1]
    assert (train.tolist(), test.tolist()) == ([0, 1, 2, 9, 10, 11], [4, 5, 6, 7])


def test_frequencies_choose_the_harmonic_decoder_and_fbcca(sklas, lab):
    raws = [lab.raw(seed, waves=[(5, 9), (5, 13)]) for seed in (1, 2)]
    paths = [lab.write(raw, Path(f"sub-{i}.edf")) for i, raw in enumerate(raws)]
    classes = ["--class", "T1=A flicker at 9 Hz", "--class", "T2=A flicker at 13 Hz"]
    quick = ["--text-encoder", "random", "--epochs", "2", "--no-controls", *BRIEF]
    assert sklas("evaluate", *paths, *classes, *quick).status == 0
    assert pd.read_csv(SCORES).groupby("estimator")["accuracy"].mean().to_dict() == {
        "FBCCA": 1,
        "LaS": 1,
    }
    assert "Encoder harmonic" in REPORT.read_text(encoding="utf-8")


@pytest.mark.parametrize(("error", "status"), [(OSError("disk full"), 1), (KeyboardInterrupt, 130)])
def test_a_failed_write_leaves_the_earlier_report(sklas, lab, folder, monkeypatch, error, status):
    def fail(table):
        raise error

    REPORT.parent.mkdir()
    REPORT.write_text("earlier")
    monkeypatch.setattr("sklas._cli.evaluation.as_csv", fail)
    result = sklas("evaluate", folder, *lab.classes, *lab.model, *BRIEF, "--no-controls")
    assert result.status == status
    assert [path.read_text() for path in REPORT.parent.iterdir()] == ["earlier"]
