import copy

import numpy as np
import pytest
import torch
from sklearn.pipeline import make_pipeline

from sklas import FBCSPLDA, CLSClassifier, LaSClassifier, Trials
from sklas.datasets import simulate_speech, simulate_ssvep
from sklas.inspection import integrated_gradients, saliency
from sklas.nn.readouts import Descriptions
from sklas.preprocessing import Crop

QUICK = {"max_epochs": 2, "validation_fraction": 0, "random_state": 0}


def shares_in_plant(attribution):
    """Return the shares at C4, at 10-14 Hz and at 1.5-2 s, each over what an even spread gives."""
    in_band, in_span = abs(attribution.freqs - 12) <= 2, abs(attribution.times - 1.75) <= 0.25
    profiles = attribution.by_channel, attribution.by_frequency.sum(0), attribution.by_time.sum(0)
    places = [3], in_band, in_span
    return np.array([p[at].mean() / p.mean() for p, at in zip(profiles, places, strict=True)])


def scrambled(model, seed):
    blank = copy.deepcopy(model)
    generator = torch.Generator().manual_seed(seed)
    for weight in blank.module_.parameters():
        if weight.ndim > 1:
            weight.data = weight.std() * torch.randn(weight.shape, generator=generator)
    return blank


def test_the_planted_channel_frequency_and_time_are_found(model, planted):
    X, y = planted
    found = integrated_gradients(model, X[:32:2], y[:32:2], words=False)
    assert found.gap < 0.05
    assert found.layout.ch_names[found.by_channel.argmax()] == "C4"
    assert found.freqs[found.by_frequency.sum(0).argmax()] == pytest.approx(12, abs=1)
    assert 1.5 <= found.times[found.by_time.sum(0).argmax()] <= 2
    assert (shares_in_plant(found) > 2).all()


def test_random_weights_lose_them(model, planted):
    X, y = planted
    blanks = [scrambled(model, seed) for seed in range(4)]
    lost = [integrated_gradients(m, X[:16:2], y[:16:2], words=False, n_steps=16) for m in blanks]
    assert (np.mean([shares_in_plant(each) for each in lost], 0) < 1.5).all()


def test_overlapping_windows_add_up_to_the_trials_score(planted):
    X, y = planted
    model = CLSClassifier(window=1.0, stride=0.25, **QUICK).fit(X, y)
    found = integrated_gradients(model, X[:4], y[:4], baseline="zero")
    change = model.similarity(X[:4]) - model.similarity(np.zeros(X[:4].shape))
    expected = change[range(4), [0, 1, 0, 1]]
    np.testing.assert_allclose(found.signal.sum((1, 2)), expected, atol=2e-3)
    np.testing.assert_allclose(found.spectrum.sum((1, 2)), expected, atol=2e-3)
    assert found.signal.shape == X[:4].shape
    assert found.words == {}


def test_the_words_add_up_to_the_score_above_that_of_padding(model, planted):
    X, y = planted
    found = integrated_gradients(model, X[:8], y[:8], n_steps=16)
    (sentence,) = found.words["burst"]
    assert [word for word, _ in sentence] == ["A", "flash", "at", "10.6", "seconds."]
    assert len(found.words["quiet"]) == 2
    assert found.word_gap < 0.05

    text_model = model.text_.load_model()
    padding = " ".join(["[PAD]"] * len(text_model.tokenizer.tokenize("A flash at 10.6 seconds.")))
    vectors = text_model.encode([padding], convert_to_tensor=True).clone()
    with torch.no_grad():
        blank = model.module_.encode_candidates(Descriptions([padding], vectors, None, 1))
        at_blank = model.module_.score(torch.tensor(model.transform(X[:8:2])).float(), blank).mean()
    change = model.similarity(X[:8:2])[:, 0].mean() - at_blank.item()
    assert sum(value for _, value in sentence) == pytest.approx(change, rel=0.1)


def test_the_tangent_encoder_adds_up_despite_its_logarithm(planted):
    X, y = planted
    model = LaSClassifier("tangent", text_encoder="random", **QUICK).fit(X, y)
    found = integrated_gradients(model, X[:8:2], n_steps=16)
    assert found.by_channel.argmax() == 3
    assert found.gap < 0.05


def test_the_harmonic_decoder_is_explained_by_its_frequency_and_not_its_words():
    X, y, prompts = simulate_ssvep([9, 13], n_subjects=2, sfreq=100, strength=3, random_state=0)
    text = "sentence-transformers/all-MiniLM-L6-v2"
    model = LaSClassifier("harmonic", prompts=prompts, text_encoder=text, **QUICK).fit(X, y)
    found = integrated_gradients(model, X[:6], y[:6], n_steps=16)
    assert found.gap < 0.05
    assert found.freqs[found.of("13.0 Hz").spectrum.sum((0, 1)).argmax()] == 13
    assert (found.baseline, found.words) == ("noise", {})


def test_a_gap_that_stays_large_is_reported(planted):
    class Step(torch.nn.Module):
        def forward(self, x):
            return x.sign().flatten(1)

    X, y = planted
    model = CLSClassifier(Step(), **QUICK).fit(X, y)
    with pytest.warns(UserWarning, match="do not rely"):
        assert integrated_gradients(model, X[:2]).gap == pytest.approx(1)


def test_prime_is_explained_on_its_own_montage(prime, planted):
    found = integrated_gradients(prime, planted[0][:2], n_steps=16)
    assert found.signal.shape == (2, 65, 400)
    assert (found.times[0], found.freqs[-1]) == (0.5, 100)
    assert found.gap < 0.05


def test_private_electrodes_are_explained_one_subject_at_a_time():
    X, y, _ = simulate_speech(2, n_channels=(3, 5), n_repeats=4, sfreq=320, random_state=0)
    model = CLSClassifier(**QUICK).fit(X, y)
    first = X[X.subjects == X.subjects[0]]
    found = saliency(model, first)
    assert list(found.layout.ch_names) == first.ch_names
    assert found.signal.shape == first.shape
    with pytest.raises(ValueError, match="one subject or dataset at a time"):
        saliency(model, X)


def test_saliency_keeps_correct_trials_and_follows_names_through_a_pipeline(model, planted):
    X, _ = planted
    claimed = np.array(["burst"] * 20)
    found = saliency(make_pipeline(Crop(), model), X[:20, ::-1], claimed)
    assert len(found.signal) == (model.predict(X[:20]) == "burst").sum() < 20
    assert found.layout.ch_names[found.by_channel.argmax()] == "C4"


def test_bad_requests_are_named(model, planted):
    X, y = planted
    with pytest.raises(ValueError, match="FBCSPLDA has no network"):
        integrated_gradients(FBCSPLDA().fit(X, y), X)
    with pytest.raises(ValueError, match=r"\['other'\] are not among"):
        integrated_gradients(model, X[:1], ["other"])
    with pytest.raises(ValueError, match="not fitted"):
        saliency(LaSClassifier(), Trials(np.ones((1, 1, 8))))
