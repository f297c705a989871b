"""The harmonic encoder, on simulated flickers."""

import functools
import math

import numpy as np
import pytest
import torch

from sklas import CLSClassifier, LaSClassifier, Trials
from sklas._signal.harmonics import Lines
from sklas._text.flicker import read_flicker
from sklas.datasets import simulate_ssvep

SFREQ = 128
SEEN = ([8, 9, 10.5, 12, 13], [0, 90, 180, 270, 0])
QUICK = {"text_encoder": "random", "max_epochs": 25, "random_state": 0, "verbose": False}


def record(freqs, phases=None, seed=1, **options):
    options = {"n_subjects": 3, "n_repeats": 4, "strength": 2.5} | options
    return simulate_ssvep(freqs, phases, sfreq=SFREQ, random_state=seed, **options)


@functools.cache
def fitted():
    X, y, prompts = record(*SEEN, seed=0)
    return LaSClassifier("harmonic", prompts=prompts, **QUICK).fit(X, y)


def asked(prompts, model=None, **params):
    return (model or fitted()).with_candidates(list(prompts)).set_params(prompts=prompts, **params)


def read(*texts):
    return read_flicker(texts, SFREQ)


@pytest.mark.parametrize(
    ("text", "freq", "degrees"),
    [
        ("An SSVEP at 9.25 Hz.", 9.25, None),
        ("A 12-Hz flicker, phase 90°.", 12, 90),
        ("Key 3, 11hz, with phase -90 degrees", 11, 270),
        ("8 hertz, phase 3π/2", 8, 270),
        ("8 Hz at 0.5 pi radians", 8, 90),
        ("A rapid 8 Hz pixel, to a degree", 8, None),
        ("The participant rests at 20 degrees.", None, None),
    ],
)
def test_reads_quantities(text, freq, degrees):
    assert read(text) == (freq, degrees and pytest.approx(math.radians(degrees)))


@pytest.mark.parametrize(
    "text",
    [
        "9 Hz on a 60 Hz screen",
        "8-12 Hz",
        "8 or 9 Hz",
        "9,25 Hz",
        "9 Hz, 0° or 90°",
        "64 Hz",
        "-8 Hz",
    ],
)
def test_refusals_quote_the_description(text):
    with pytest.raises(ValueError, match=text):
        read(text)


def test_sentences_of_one_class_may_omit_but_not_disagree():
    assert read("A flicker.", "At 9 Hz.").freq == 9
    with pytest.raises(ValueError, match="ambiguous"):
        read("At 8 Hz.", "At 9 Hz.")


def test_lines_are_fourier_coefficients_at_harmonics_and_sidebands():
    x, lines = (
        torch.randn(2, 3, SFREQ, generator=torch.Generator().manual_seed(0)),
        Lines.of(3, 3, 60, SFREQ),
    )
    found = torch.complex(*lines.demodulate(x, torch.tensor([25.0]))[..., 0].unbind(2))
    expected = torch.fft.rfft(x, norm="ortho")[..., [25, 50, 0, 35, 10, 0]]
    expected[..., [2, 5]] = 0  # 75 Hz and -15 Hz
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_decodes_unseen_frequencies_far_from_training_with_or_without_phases():
    X, y, prompts = record([6.5, 11.25, 17, 29], [90, 0, 270, 180])
    assert asked(prompts).score(X, y) > 0.85
    assert asked({label: label for label in prompts}).score(X, y) > 0.85


@pytest.mark.parametrize("seconds", [0.3, 1.0, 2.0])
def test_phase_alone_separates_classes_at_any_decision_time(seconds):
    X, y, prompts = record([11, 11], [45, 225], strength=5)
    assert asked(prompts, decision_time=seconds).score(X[..., 20:], y) > 0.9


def test_finds_the_latency_of_trials_cropped_in_silence():
    X, y, prompts = record(*SEEN)
    cropped = np.asarray(X)[..., 32:]
    model = LaSClassifier("harmonic", prompts=prompts, sfreq=SFREQ, **QUICK | {"max_epochs": 1})
    assert model.fit(cropped, y).module_.readout.latency == pytest.approx(0.13 - 0.25, abs=0.02)


def test_a_score_ignores_the_other_candidates():
    X = record(*SEEN).X[:5]
    model = fitted()
    alone = model.with_candidates(model.classes_[2:3]).similarity(X)
    np.testing.assert_allclose(alone[:, 0], model.similarity(X)[:, 2], atol=1e-4)


def test_rest_beside_flickers_that_are_not_phase_locked():
    def with_rest(seed):
        X, y, prompts = record([13, 17], seed=seed, phase_locked=False, n_repeats=6)
        rest = record([13], seed=seed, strength=0, n_repeats=6).X
        return Trials.concat([X, rest]), [*y, *["rest"] * len(rest)], prompts | {"rest": "Rest."}

    X, y, prompts = with_rest(0)
    model = LaSClassifier("harmonic", prompts=prompts, **QUICK | {"max_epochs": 40}).fit(X, y)
    assert model.score(*with_rest(1)[:2]) > 0.8
    assert fitted().is_time_locked
    assert not model.is_time_locked


def test_learns_the_sidebands_of_a_display():
    freqs, y = np.array([9.0, 10.0, 11.0]), np.arange(60) % 3
    X = np.random.default_rng(0).standard_normal((60, 2, SFREQ))
    X += np.sin(2 * np.pi * (60 - 3 * freqs[y, None, None]) * np.arange(SFREQ) / SFREQ)
    prompts = {i: f"{freq} Hz, 0 degrees" for i, freq in enumerate(freqs)}
    model = LaSClassifier("harmonic", prompts=prompts, sfreq=SFREQ, **QUICK).fit(X[:45], y[:45])
    assert model.score(X[45:], y[45:]) == 1


def test_gradient_is_finite_on_flat_and_repeated_channels():
    model = fitted()
    _, x, context = next(model.network_inputs(record(*SEEN).X[:2]))
    x[0], x[1, 0], x[1, 1] = 0, 0, x[1, 2]
    model.module_(x.requires_grad_(), model.network_candidates(), **context).sum().backward()
    assert x.grad.isfinite().all()
    assert x.grad[1].abs().sum() > 0


def test_says_when_it_has_no_frequency_to_go_by():
    X, y, _ = record(*SEEN)
    with pytest.raises(ValueError, match=r"'Rest\.' has no frequency"):
        asked({"a": "9 Hz", "b": "Rest."}).predict(X)
    with pytest.raises(ValueError, match="needs descriptions with a frequency"):
        LaSClassifier("harmonic", prompts={label: label[:-3] for label in y}, **QUICK).fit(X, y)
    with pytest.raises(ValueError, match="Use LaSClassifier"):
        CLSClassifier("harmonic").fit(X, y)
