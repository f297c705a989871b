import copy

import numpy as np
import pytest
import torch
from planted import QUICK, SFREQ, as_trials, louder_c3, sines
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from scipy.special import softmax
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from torch import nn

import sklas
from sklas import CLSClassifier, LaSClassifier, Trials
from sklas.datasets import simulate_motor_imagery, simulate_speech
from sklas.nn import ENCODERS
from sklas.nn.losses import CONTRASTIVE_LOSSES

X, y = sines()
X_NEW, y_NEW = sines(seed=1)
PROMPTS = {0: "An SSVEP at 12 Hz.", 1: "An SSVEP at 8 Hz."}


def las(encoder="eegnet", **params):
    defaults = {"prompts": PROMPTS, "text_encoder": "random", "sfreq": SFREQ, "max_epochs": 20}
    return LaSClassifier(encoder, **defaults | QUICK | params)


@pytest.mark.parametrize(
    ("encoder", "supervision"),
    [(name, "language") for name in ENCODERS]
    + [(name, "class") for name in ENCODERS if name != "harmonic"],
)
def test_every_encoder_learns_a_planted_signal_and_reloads(encoder, supervision, tmp_path):
    params = {"batch_size": 10, "max_epochs": 6, "validation_fraction": 0, "sfreq": SFREQ}
    if encoder in ("mtsnet", "ssvepformer"):
        params["encoder_params"] = {"resolution": 0.5, "band": (6, 30)}
    if supervision == "class" and encoder in ("conformer", "st_transformer", "tsception"):
        params["max_epochs"] = 15
    model = (
        las(encoder, **params)
        if supervision == "language"
        else CLSClassifier(encoder, **params | QUICK)
    )
    assert model.fit(X, y).score(X_NEW, y_NEW) >= 0.95
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(sklas.load(tmp_path / "model").similarity(X), model.similarity(X))


@pytest.mark.parametrize("loss", CONTRASTIVE_LOSSES)
def test_training_approaches_each_losses_bound(loss):
    model = las("linear", loss=loss, max_epochs=150, learning_rate=0.05, validation_fraction=0)
    last = model.fit(np.eye(4)[np.arange(16) % 2], np.arange(16) % 2).history_[-1]
    assert -1e-4 < last["train_loss"] - last["train_bound"] < 0.05


def test_it_follows_pyriemann_in_a_pipeline():
    pipeline = make_pipeline(Covariances(), TangentSpace(), las("linear", sfreq=None))
    assert pipeline.fit(*louder_c3()).score(*louder_c3(seed=1)) == 1


def test_a_new_sentence_is_decoded_by_its_meaning():
    def meaning(texts):
        return [[np.cos(angle := np.radians(float(text))), np.sin(angle)] for text in texts]

    angles = np.tile(np.arange(0, 360, 45), 20)
    features = np.random.default_rng(0).normal(meaning(angles), 0.05)
    seen = angles != 90
    model = las("linear", prompts=None, text_encoder=meaning, max_epochs=None, center_text=False)
    model.fit(features[seen], angles[seen])
    assert model.with_candidates(np.unique(angles)).score(features[~seen], angles[~seen]) == 1


def test_several_sentences_are_drawn_in_training_and_averaged_at_predict():
    prompts = {0: ["fast", "quick"], 1: ["slow", "sluggish", "unhurried"]}
    model = las(prompts=prompts).fit(X, y)
    assert model.set_params(prompts={0: "quick", 1: "unhurried"}).score(X_NEW, y_NEW) == 1
    assert model.set_params(prompts={0: "slow", 1: "fast"}).score(X_NEW, y_NEW) == 0
    single = model.set_params(prompts={0: "fast", 1: "quick"})
    pair = single.module_.encode_candidates(single.network_candidates()).mean(0)
    ensemble = model.module_.encode_candidates(
        model.set_params(prompts=prompts).network_candidates()
    )
    torch.testing.assert_close(ensemble[0], pair / pair.norm())


def test_a_template_takes_names_and_refuses_codes():
    names = np.array(["fast", "slow"])
    model = las(prompts="A {label} rhythm.").fit(X, names[y])
    assert model.network_candidates().texts == ["A fast rhythm.", "A slow rhythm."]
    with pytest.raises(ValueError, match="codes"):
        model.fit(X, y)


def test_codes_keep_their_sentences_when_prompts_grow():
    model = las(prompts={"b": "fast", "c": "slow"}).fit(X, y)
    model.set_params(prompts={"a": "new", "b": "fast", "c": "slow"})
    assert model.score(X_NEW, y_NEW) == 1
    assert model.with_candidates(["b", "c"]).predict(X_NEW[:2]).tolist() == ["b", "c"]


@pytest.mark.parametrize("mode", ["random", "sliding", "initial"])
def test_windows_with_augmentation_learn(mode):
    model = las(window=1.0, window_mode=mode, mask_ratio=0.3, recombination=10, decision_time=1.0)
    assert model.fit(X, y).score(X_NEW, y_NEW) == 1


def test_windows_are_combined_as_documented():
    model = las(window=1.0, stride=0.25, validation_fraction=0, max_epochs=2).fit(X, y)
    mixed = np.concatenate([X_NEW[:-1, :, :128], X_NEW[1:, :, :128]], 2)
    each = np.stack([model.similarity(mixed[..., s : s + 128]) for s in range(0, 129, 32)])
    np.testing.assert_allclose(model.similarity(mixed), each.mean(0), atol=1e-4)
    model.set_params(aggregation="probability")
    np.testing.assert_allclose(model.predict_proba(mixed), softmax(each, 2).mean(0), atol=1e-4)
    model.set_params(aggregation="vote")
    np.testing.assert_array_equal(model.predict(mixed), each.argmax(2).mean(0) > 0.5)
    model.set_params(aggregation="logit", decision_time=1.25)
    np.testing.assert_allclose(model.similarity(mixed), each[:2].mean(0), atol=1e-4)
    last = model.set_params(decision_time=None).similarity(mixed[..., 10:138])
    np.testing.assert_allclose(model.similarity(mixed[..., :138]), (each[0] + last) / 2, atol=1e-4)
    with pytest.raises(ValueError, match="at least 128 samples"):
        model.set_params(decision_time=0.5).predict(mixed)


def test_probabilities_are_calibrated_on_new_subjects():
    trials, labels, prompts = simulate_motor_imagery(n_subjects=20, duration=1, random_state=0)
    new = trials.subjects > 12

    def overconfidence(**params):
        model = las("eegnet", prompts=prompts, encoder_params={"dropout": 0}, **params).fit(
            trials[~new], labels[~new]
        )
        return model.predict_proba(trials[new]).max(1).mean() - model.score(
            trials[new], labels[new]
        )

    assert abs(overconfidence(refit=False)) < 0.05
    assert abs(overconfidence()) < overconfidence(validation_fraction=0) / 2


def test_a_module_of_ones_own_is_copied_trained_and_reloaded(tmp_path):
    module = nn.Sequential(nn.Conv1d(4, 8, 9), nn.ReLU(), nn.AdaptiveAvgPool1d(2))
    before = copy.deepcopy(module.state_dict())
    model = las(module).fit(X, y)
    assert model.score(X_NEW, y_NEW) == 1
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match=r"encoder=\.\.\."):
        sklas.load(tmp_path / "model")
    loaded = sklas.load(tmp_path / "model", encoder=module)
    np.testing.assert_array_equal(loaded.similarity(X), model.similarity(X))


@pytest.mark.parametrize(
    "name", ["EEGNet", "ShallowFBCSPNet", "BIOT", "EEGPT", "Labram", "CBraMod"]
)
@pytest.mark.filterwarnings("ignore")
def test_braindecode_models_train_from_scratch(name):
    models = pytest.importorskip("braindecode.models")
    data, labels = sines(n_trials=16, sfreq=200)
    model = las(getattr(models, name), sfreq=200, max_epochs=8, batch_size=8, learning_rate=3e-4)
    assert (
        model.set_params(validation_fraction=0)
        .fit(as_trials(data, 200), labels)
        .score(data, labels)
        > 0.9
    )


def test_one_duin_decodes_61_words_for_subjects_with_their_own_electrodes():
    trials, words, prompts = simulate_speech(n_repeats=6, sfreq=400, strength=2, random_state=0)
    test = np.arange(len(words)) % (6 * 61) >= 5 * 61
    model = las("duin", prompts=prompts, sfreq=None, max_epochs=8, encoder_params={"depth": 2})
    right = model.fit(trials[~test], words[~test]).predict(trials[test]) == words[test]
    assert [layout.n_channels for layout in model.subject_layouts_.values()] == [10, 8, 12]
    assert right.reshape(3, 61).mean(1).min() > 0.4


def test_a_subject_is_added_without_moving_the_others(tmp_path):
    old = Trials.concat([Trials(X, subjects="a"), Trials(X_NEW[:, :3], subjects="b")])
    new = Trials(X_NEW[:, [3, 1]], subjects="c")
    model = las().fit(old, np.r_[y, y_NEW])
    before = model.predict_proba(old)
    with pytest.raises(ValueError, match=r"\['c'\].*add_subjects"):
        model.predict(new)
    model.add_subjects(new[:30], y_NEW[:30]).save(tmp_path / "model")
    for each in (model, sklas.load(tmp_path / "model")):
        assert each.score(new[30:], y_NEW[30:]) == 1
        np.testing.assert_array_equal(each.predict_proba(old), before)


def test_cls_on_the_language_readout_learns_and_refuses_unseen_classes():
    model = CLSClassifier(readout="language", max_epochs=20, **QUICK).fit(X, y)
    assert model.score(X_NEW, y_NEW) == 1
    assert model.transform(X).shape == (40, 256)
    with pytest.raises(ValueError, match=r"not \[2\]"):
        model.with_candidates([1, 2]).predict(X)


def test_a_long_fit_shows_progress(capsys):
    las(verbose=True, max_epochs=2).fit(X, y)
    assert "LaSClassifier" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"encoder": "EEGnet"}, "Did you mean 'eegnet'"),
        ({"window": 250}, "times are in seconds"),
        ({"window": 1.0, "sfreq": None}, "needs the sampling rate"),
        ({"decision_time": 1.0}, "Set window=1.0"),
        ({"encoder": "deepconvnet", "window": 1.0}, "at least 166 samples"),
        ({"encoder_params": {"dropuot": 0.1}}, "dropuot"),
        ({"prompts": ["fast", "slow"]}, "mapping"),
        ({"lora": True}, "name or folder"),
        ({"device": "gpu"}, "device must be"),
    ],
)
def test_bad_parameters_are_explained(params, message):
    with pytest.raises(ValueError, match=message):
        las(**params).fit(X, y)


def test_real_motor_imagery_is_decoded_across_subjects(recordings):
    trials, labels, _ = recordings.motor_imagery((0.3, 40), n_subjects=12)
    model = LaSClassifier(prompts=recordings.HANDS, max_epochs=25, **QUICK)
    assert (
        cross_val_score(model, trials, labels, groups=trials.subjects, cv=GroupKFold(3)).mean()
        > 0.68
    )


def test_eegnet_tells_many_classes_apart_in_a_short_window():
    X, y, prompts = simulate_speech(n_channels=[10], n_repeats=8, sfreq=80, random_state=0)
    model = LaSClassifier(prompts=prompts, text_encoder="random", max_epochs=40, **QUICK)
    assert model.fit(X[61:], y[61:]).score(X[:61], y[:61]) > 0.55


def test_deepconvnet_predicts_what_it_learned_in_a_short_fit():
    signal = np.random.default_rng(0).standard_normal((256, 8, 256), np.float32)
    labels = np.arange(256) % 2
    signal[labels == 1, :4] += np.sin(np.arange(256) / 8)
    settings = {"max_epochs": 12, "validation_fraction": 0, "random_state": 0}
    model = LaSClassifier("deepconvnet", text_encoder="random", **settings)
    assert model.fit(signal[:128], labels[:128]).score(signal[128:], labels[128:]) > 0.9
