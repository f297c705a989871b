import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sklas import FBCSPLDA, load
from sklas._cli import main
from sklas._cli.arguments import make_parser
from sklas._cli.training import load_problem

CUT = ["--band", "6", "20", "--tmin", "0.1", "--tmax", "0.9"]


@pytest.fixture(scope="module")
def model(lab, folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    assert main(["fit", str(folder), *lab.classes, *lab.model, *CUT, "-o", str(path)]) == 0
    return path


def rows(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out), keep_default_na=False)


def test_predict_repeats_the_band_crop_and_events_of_fit(sklas, lab, model):
    path = lab.write(lab.raw(7), Path("new.edf"))
    table = rows(sklas("predict", model, path))
    X = load_problem(make_parser().parse_args(["fit", str(path), *lab.classes, *CUT]), []).X
    np.testing.assert_allclose(table[["p(T1)", "p(T2)"]], load(model).predict_proba(X), atol=1e-6)
    assert table["predicted"].tolist() == table["label"].tolist() == ["T1", "T2"] * 6
    assert table["onset"].tolist() == list(range(1, 25, 2))


def test_other_channel_orders_rates_and_events_are_decoded(sklas, lab, model):
    raw = lab.raw(8, sfreq=256, events=("cue", "cue"))
    path = lab.write(raw.reorder_channels(raw.ch_names[::-1]), Path("new.fif"))
    assert "none of the events" in sklas("predict", model, path).err
    assert sklas("predict", model, path, "--events", "cue", "-o", "out/p.csv").status == 0
    table = pd.read_csv("out/p.csv")
    assert table["predicted"].tolist() == ["T1", "T2"] * 6
    assert table["label"].isna().all()


def test_new_classes_compete_and_formulas_stay_text(sklas, lab, model):
    Path("new.csv").write_text(
        "event,label,description\nT1,=1+1,left hand\nT2,@right,right hand\nT3,feet,both feet\n"
    )
    path = lab.write(lab.raw(7), Path("new.edf"))
    table = rows(sklas("predict", model, path, "--classes", "new.csv"))
    assert table.columns[-3:].tolist() == ["p(=1+1)", "p(@right)", "p(feet)"]
    assert table["predicted"].tolist() == table["label"].tolist() == ["'=1+1", "'@right"] * 6


def test_alignment_is_repeated_and_undoes_a_new_headsets_gains(sklas, lab, folder):
    assert sklas("fit", folder, *lab.classes, *lab.model, *CUT, "--align").status == 0
    gains = np.array([1, 1, 0.1, 1, 10, 1])[:, None]
    raw = lab.raw(7).apply_function(lambda data: gains * data, channel_wise=False)
    table = rows(sklas("predict", "model.safetensors", lab.write(raw, Path("new.fif"))))
    assert table["predicted"].tolist() == ["T1", "T2"] * 6
    one_event = rows(sklas("predict", "model.safetensors", "new.fif", "--events", "T1"))
    assert one_event["p(T1)"].tolist() == table["p(T1)"][::2].tolist()
    one_class = lab.write(lab.raw(7, events=("T1", "T1")), Path("one.fif"))
    assert "would erase 'T1'" in sklas("predict", "model.safetensors", one_class).err
    few = lab.write(lab.raw(7, n_trials=2), Path("few.fif"))
    assert "at least 6 trials" in sklas("predict", "model.safetensors", few).err


def test_an_absent_event_or_a_repeated_channel_is_named(sklas, lab, folder, model):
    assert "no event 'T9'" in sklas("predict", model, folder, "--events", "T1", "T9").err
    assert "names C3 twice" in sklas("fit", folder, *lab.classes, "--channels", "C3", "c3.").err


def test_a_missing_channel_or_a_wrong_model_is_named(sklas, lab, model):
    path = lab.write(lab.raw(7).drop_channels("C3"), Path("new.edf"))
    assert "new.edf: the channels ['C3'] are missing" in sklas("predict", model, path).err
    assert "new.edf is truncated, damaged or not" in sklas("predict", path, model).err
    X = np.random.default_rng(0).normal(size=(8, 2, 100))
    FBCSPLDA(100).fit(X, [0, 1] * 4).save("plain.safetensors")
    assert "how its trials were cut" in sklas("predict", "plain.safetensors", path).err


def test_fit_without_classes_fails_after_listing_the_events(sklas, folder):
    result = sklas("fit", folder)
    assert (result.status, "T1" in result.out, list(Path().iterdir())) == (1, True, [])
