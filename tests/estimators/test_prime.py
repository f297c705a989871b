import mne
import numpy as np
import pytest
import torch
from planted import CHANNELS, QUICK, as_trials, noise, sines
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import sklas
from sklas import PrimeDecoder, Trials
from sklas._objectives import conditioning
from sklas._objectives.reconstruction import Reconstruction, remove_random_band
from sklas.datasets import simulate_covert_speech, simulate_emotion
from sklas.nn.prime import SIZES, PrimeEncoder, TokenEncoder

pytestmark = pytest.mark.filterwarnings("ignore:Only .* of the 65")
SIGNAL, y = sines()
X = as_trials(SIGNAL, dataset="first", subjects=np.arange(40) // 10)


def prime(**params):
    return PrimeDecoder(
        **{"text_encoder": "random", "max_epochs": 12, "augment": ()} | QUICK | params
    )


def count(*modules):
    return sum(p.numel() for module in modules for p in module.parameters())


@pytest.fixture(scope="module")
def pool():
    emotion = simulate_emotion(n_subjects=4, n_repeats=16, strength=6, duration=1.5, random_state=0)
    speech = simulate_covert_speech(
        n_subjects=4, n_repeats=10, strength=4, sfreq=100, duration=1, random_state=0
    )
    trials, labels = Trials.concat([emotion.X, speech.X]), np.r_[emotion.y, speech.y]
    instructions = {emotion.X.dataset: "Recognize the emotion", speech.X.dataset: "Decode speech"}
    model = prime(
        prompts=emotion.prompts | speech.prompts,
        instructions=instructions,
        max_epochs=30,
        batch_size=16,
    )
    new = trials.subjects == 4
    return model.fit(trials[~new], labels[~new]), trials[new], labels[new]


def test_one_model_learns_simulated_emotion_and_covert_speech(pool):
    model, trials, labels = pool
    probabilities = model.predict_proba(trials)
    for name, about in model.datasets_.items():
        own = trials.datasets == name
        assert model.score(trials[own], labels[own]) > 1 / len(about["labels"]) + 0.25
        assert not probabilities[own][:, ~np.isin(model.classes_, about["labels"])].any()


def evoked(seed):
    """A wave in the first half second, whose sign is the class. Its trial's mean says nothing."""
    signal = noise(96, seed=seed)
    labels = np.arange(96) % 2
    signal[:, 0, :64] += 0.6 * (2 * labels[:, None] - 1)
    return as_trials(signal), labels


@pytest.mark.parametrize("pretrained", [False, True])
def test_an_evoked_wave_is_learned_early(pretrained):
    model = prime(max_epochs=8, batch_size=16, validation_fraction=0)
    if pretrained:
        model.pretrain(evoked(0)[0])
    assert model.fit(*evoked(0)).score(*evoked(1)) > 0.9


def test_each_switch_changes_the_fitted_model(pool):
    model, trials, _ = pool
    trials = trials[:4]
    full = model.transform(trials)
    switches = [{"modulation": part} for part in ("gamma", "beta", "none")]
    for switch in [*switches, {"use_instruction": False}, {"use_dataset_vector": False}]:
        assert (
            np.abs(model.with_candidates(None).set_params(**switch).transform(trials) - full).max()
            > 1e-5
        )
    assert all(vector.any() for vector in model.dataset_vectors_.values())
    attention = model.attention(trials)
    assert attention.shape == (4, 2, 4, 4, 3)
    np.testing.assert_allclose(attention.sum(-1), 1, rtol=1e-5)
    assert model.queries(trials).shape == (4, 2, 4, 64)


def test_padded_and_unpadded_input_agree(pool):
    model, trials, _ = pool
    short = trials[-5:]
    padded = short.with_data(np.pad(np.asarray(short), ((0, 0), (0, 0), (11, 70))))
    np.testing.assert_allclose(model.transform(padded), model.transform(short), atol=1e-6)
    _, x, context = next(model.network_inputs(short))
    in_batch = torch.nn.functional.pad(x, (0, 100)), context | {"length": torch.full((5,), 200)}
    masked = model.module_.encode_trials(in_batch[0], **in_batch[1])
    torch.testing.assert_close(masked, model.module_.encode_trials(x, **context))


def test_zero_shot_on_another_montage_rate_and_instruction():
    model = prime(
        instructions={"first": "Decode the rhythm"}, augment=("montage", "band"), max_epochs=30
    )
    signal, labels = sines(seed=1, sfreq=250)
    other = Trials(signal[:, :3], sfreq=250, ch_names=["EEG C3-REF", "Cz..", "c4"], dataset="new")
    model.fit(X, y).set_params(instructions={"new": "Name the rhythm"}, candidates=[0, 1])
    assert model.score(other, labels) > 0.9


def test_paper_size_has_the_published_counts_and_trains():
    model = prime(size="paper", max_epochs=12, learning_rate=2e-4, validation_fraction=0)
    assert model.fit(X[:12, :, :64], y[:12]).score(X[12:, :, :64], y[12:]) > 0.9
    stage_one, encoder = Reconstruction(SIZES["paper"]), model.module_.encoder
    assert count(encoder.front.tokenizer) == 269_056
    assert count(stage_one) - 269_056 == 9_983_304
    dataset_vector_and_gain = 768 + 1
    stage_two = count(encoder.backbone, model.module_.readout.trial_projection)
    assert stage_two - dataset_vector_and_gain == 10_519_808


def test_an_untrained_model_ignores_its_condition():
    encoder, x = PrimeEncoder(SIZES["small"], 16, 2).eval(), torch.randn(3, 65, 200)
    gates = torch.ones(3, 2)
    first = encoder(
        x, instruction=torch.randn(3, 16), dataset=torch.tensor([0, 1, 2]), modulation=gates
    )
    second = encoder(
        x, instruction=torch.randn(3, 16), dataset=torch.tensor([2, 2, 0]), modulation=gates
    )
    assert torch.equal(first, second)
    first.square().sum().backward()
    assert not encoder.backbone.dataset_vectors.grad.any()


def test_the_gradient_is_reversed_and_overlap_matches_its_formula():
    x = torch.randn(5, 3, requires_grad=True)
    through = conditioning.reverse_gradient(x, 0.03)
    through.sum().backward()
    assert torch.equal(through, x)
    torch.testing.assert_close(x.grad, torch.full_like(x, -0.03))
    squares = [
        torch.cosine_similarity(x[i], x[j], 0) ** 2 for i in range(5) for j in range(5) if i != j
    ]
    torch.testing.assert_close(conditioning.query_overlap(x), torch.stack(squares).mean())


def test_the_adversary_lowers_subject_information():
    # Only the subject shows in the signal, and it predicts four labels in five: a shortcut.
    signal, subjects = noise(400, 64), np.arange(400) % 2
    signal[np.arange(400), subjects] *= 5
    labels = np.where(np.arange(400) % 10 < 2, 1 - subjects, subjects)
    trials = as_trials(signal, subjects=subjects)

    def embed(texts):
        return [np.random.default_rng(sum(text.encode())).normal(size=32) for text in texts]

    model = prime(text_encoder=embed, validation_fraction=0, max_epochs=1).pretrain(trials[:200])
    model.set_params(max_epochs=40, batch_size=50, freeze_encoder=True, logit_scale=1)

    def separation_and_probe(weight):
        z = (
            model.set_params(adversary_weight=weight)
            .fit(trials[:200], labels[:200])
            .transform(trials[200:])
        )
        probe = LogisticRegression().fit(z[:100], subjects[:100]).score(z[100:], subjects[:100])
        return np.linalg.norm(z[::2].mean(0) - z[1::2].mean(0)), probe

    without, with_adversary = separation_and_probe(0), separation_and_probe(30)
    assert with_adversary[0] < 0.85 * without[0]
    assert with_adversary[1] < without[1]


@pytest.mark.parametrize("masked_only", [True, False])
def test_reconstruction_is_scored_on_masked_tokens(masked_only, monkeypatch):
    objective = Reconstruction(SIZES["small"], masked_only=masked_only)
    x = torch.tensor([1.0, 2.0, 3.0]).repeat_interleave(100).expand(2, 65, 300)
    assert (
        Reconstruction(SIZES["small"], 1e-9).draw_mask(torch.empty(50, 3), None).sum(1).eq(1).all()
    )
    monkeypatch.setattr(objective, "draw_mask", lambda *_: torch.tensor([[False, True, False]] * 2))
    assert objective({"x": x})["loss"].item() == pytest.approx(4 if masked_only else 14 / 3)


def test_the_cutoff_removes_six_hertz():
    spectrum = torch.fft.rfft(remove_random_band(torch.eye(200)[:1]))[0].abs()
    removed = (spectrum < 1e-4).nonzero().flatten()
    assert removed.tolist() == list(range(removed[0], removed[0] + 6))


def test_pretraining_learns_and_is_where_fit_starts(tmp_path):
    raw = mne.io.RawArray(np.hstack(SIGNAL), mne.create_info(CHANNELS, 128, "eeg"), verbose="error")
    model = prime(window=2.0, max_epochs=25, batch_size=16).pretrain([raw, X])
    losses = [epoch["train_loss"] for epoch in model.pretrained_["history"]]
    assert losses[-1] < 0.8 * losses[0]
    assert not hasattr(model, "classes_")
    model.save(tmp_path / "encoder")
    settings = {"freeze_encoder": True, "window": None, "max_epochs": 8}
    direct = model.set_params(**settings).fit(X, y)
    from_file = clone(prime(init=tmp_path / "encoder", batch_size=16, **settings)).fit(X, y)
    np.testing.assert_array_equal(from_file.similarity(X), direct.similarity(X))
    assert direct.score(X, y) > 0.9
    for name, value in direct.module_.encoder.front.state_dict().items():
        assert torch.equal(
            value, sklas.load(tmp_path / "encoder").pretrained_["weights"][f"encoder.{name}"]
        )


def test_a_frozen_encoder_reads_each_trial_once(monkeypatch):
    model, seen = prime(max_epochs=1, validation_fraction=0).pretrain(X), []
    forward = TokenEncoder.forward
    monkeypatch.setattr(
        TokenEncoder, "forward", lambda self, x, n: seen.append(len(x)) or forward(self, x, n)
    )
    model.set_params(freeze_encoder=True, max_epochs=5).fit(X, y)
    assert sum(seen) == len(X)


def test_the_papers_logits_are_plain_cosines():
    assert np.abs(prime(logit_scale=1, max_epochs=3).fit(X, y).similarity(X)).max() <= 1


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"freeze_encoder": True}, "pretrain"),
        ({"instructions": {"frist": "Decode"}}, "'first'"),
        ({"augment": ["noise"]}, "noise"),
        ({"window": 11}, "at most 10 s"),
    ],
)
def test_bad_parameters_are_explained(params, message):
    with pytest.raises(ValueError, match=message):
        prime(**params).fit(X, y)
