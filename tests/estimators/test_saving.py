import errno
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import KINDS, as_trials, sines
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import sklas
from sklas import adaptation
from sklas.online import DynamicStopping

X, y = sines(n_trials=12)
LABEL_PAIRS = st.one_of(
    st.lists(kind, min_size=2, max_size=2, unique=True)
    for kind in (st.integers(-999, 999), st.text("aé=, 0/", min_size=1, max_size=4), st.booleans())
)

pytestmark = pytest.mark.filterwarnings("ignore:Only 4 of the 65")


@pytest.fixture
def path(tmp_path):
    KINDS["LaSClassifier"].make({0: 12, 1: 8}, max_epochs=1).fit(X, y).save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, text=lambda text: text, tensors=lambda tensors: tensors):
    with safe_open(path, "pt") as file:
        metadata = {"sklas": text(file.metadata()["sklas"])}
    save_file(tensors({k: v.clone() for k, v in load_file(path).items()}), path, metadata)


def brief(model):
    return model.set_params(**dict.fromkeys({"max_epochs", "steps"} & {*model.get_params()}, 1))


def make(kind, freqs, data, labels):
    if kind in KINDS:
        return brief(KINDS[kind].make(freqs))
    if kind == "DynamicStopping":
        return DynamicStopping(KINDS["FBCCA"].make(freqs), stride=1.0, cv=2)
    model = make("LaSClassifier", freqs, data, labels).fit(data, labels)
    return brief(getattr(adaptation, kind)(model))


def settings_of(model):
    return {name: value for name, value in model.get_params().items() if name != "estimator"}


@pytest.mark.parametrize("kind", [*KINDS, *adaptation.__all__, "DynamicStopping"])
@given(labels=LABEL_PAIRS, named=st.booleans())
@settings(max_examples=5)
def test_a_round_trip_keeps_labels_parameters_and_scores(kind, labels, named, tmp_path_factory):
    data = as_trials(X, dataset="d") if named else X, np.array(labels)[y]
    model = make(kind, dict(zip(labels, (12, 8), strict=True)), *data).fit(*data)
    model.save(path := tmp_path_factory.mktemp("saved") / "model")
    loaded = sklas.load(path)
    assert settings_of(loaded) == settings_of(model)
    assert loaded.predict(X).dtype == model.predict(X).dtype
    np.testing.assert_array_equal(loaded.classes_, model.classes_)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_parameters_changed_after_fit_do_not_reshape_the_saved_network(path):
    model = sklas.load(path).set_params(encoder="conformer", width=8)
    model.save(path)
    np.testing.assert_array_equal(sklas.load(path).similarity(X), model.similarity(X))


def test_known_prompts_need_no_text_encoder(tmp_path):
    def embed(texts):
        return [[len(text), text.count("1"), 1] for text in texts]

    model = KINDS["LaSClassifier"].make({0: 12, 1: 8}, text_encoder=embed, max_epochs=1).fit(X, y)
    model.set_params(prompts=model.prompts | {2: "known"}).save(tmp_path / "model")
    loaded = sklas.load(tmp_path / "model").set_params(candidates=[0, 2])
    np.testing.assert_array_equal(loaded.similarity(X), model.with_candidates([0, 2]).similarity(X))
    new = {"prompts": {0: "never", 1: "seen 1"}, "candidates": None}
    with pytest.raises(ValueError, match=r"text_encoder=\.\.\."):
        loaded.set_params(**new).predict(X)
    again = sklas.load(tmp_path / "model", text_encoder=embed).set_params(**new)
    np.testing.assert_array_equal(again.similarity(X), model.set_params(**new).similarity(X))


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_holds_no_recordings(kind):
    def size(n_trials):
        model = KINDS[kind].make({0: 12, 1: 8}, **({"max_epochs": 1} if KINDS[kind].trains else {}))
        return len(pickle.dumps(model.fit(*sines(n_trials=n_trials))))

    assert size(120) - size(20) < X[0].nbytes


def test_damage_is_named(path):
    whole = path.read_bytes()
    path.write_bytes(whole[:-10])
    with pytest.raises(ValueError, match="truncated"):
        sklas.load(path)
    path.write_bytes(whole)
    rewrite(
        path, tensors=lambda tensors: {k: v for k, v in tensors.items() if "log_scale" not in k}
    )
    with pytest.raises(ValueError, match=r"lacks the tensor .*log_scale"):
        sklas.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "newer format"),
        ('"class": "LaSClassifier"', '"class": "os:system"', "lacks"),
        ('["n_times", 256]', '["n_times", 25600000000]', "wrong shape"),
        ('"readout.log_scale", ', '"readout.other", ', "missing|wrong shape"),
    ],
)
def test_a_file_that_claims_too_much_is_refused(path, old, new, message):
    rewrite(path, text=lambda text: text.replace(old, new))
    with pytest.raises(ValueError, match=message):
        sklas.load(path)


def test_absurd_depths_and_headers_are_refused(tmp_path):
    model = sklas.CLSClassifier("conformer", encoder_params={"depth": 1}, max_epochs=1).fit(X, y)
    model.save(path := tmp_path / "model")
    rewrite(path, text=lambda text: text.replace('["depth", 1]', '["depth", 1000000000]'))
    with pytest.raises(ValueError, match="more layers"):
        sklas.load(path)
    path.write_bytes((2**60).to_bytes(8, "little") + json.dumps({}).encode())
    with pytest.raises(ValueError, match="damaged"):
        sklas.load(path)


def test_a_full_disk_leaves_the_previous_file(path, monkeypatch):
    before, model = path.read_bytes(), sklas.load(path)

    def write_half(self, data):
        with self.open("wb") as file:
            file.write(data[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_pickle_from_a_gpu_predicts_on_the_cpu(path):
    model = sklas.load(path)
    expected = model.predict_proba(X)
    restored = pickle.loads(pickle.dumps(model.set_params(device="cuda")))
    np.testing.assert_allclose(restored.predict_proba(X), expected, atol=1e-3)
