import copy

import numpy as np
import pytest
import torch
from pyriemann.geometry.tangentspace import tangent_space
from textbook import layer_by_layer
from torch import nn

from sklas import CLSClassifier, LaSClassifier, Trials
from sklas.nn import ENCODERS, Layout, convolution, make_encoder
from sklas.nn.encoders.tangent import _Logm
from sklas.nn.layers import Dropout
from sklas.nn.prime import SIZES, TokenEncoder

# Encoder, channels, samples, rate, classes, subjects, then the counts for CLS and LaS.
COUNTS = [
    ("eegnet_mi", 32, 250, 250, 4, 1, 1_940, 300_752),
    ("deepconvnet", 32, 250, 250, 4, 1, 288_329, 787_333),
    ("conformer", 32, 250, 250, 4, 1, 293_572, 481_568),
    ("eegnet_ssvep", 9, 150, 250, 40, 1, 41_320, 320_832),
    ("eegnet_ssvep", 9, 200, 250, 40, 1, 49_000, 369_984),
    ("eegnet_ssvep", 9, 250, 250, 40, 1, 52_840, 394_560),
    ("mtsnet", 9, 150, 250, 40, 1, 9_917_236, 7_363_452),
    ("mtsnet", 9, 200, 250, 40, 1, 10_863_736, 8_116_992),
    ("ssvepformer", 9, 250, 250, 40, 1, 3_086_024, 1_111_120),
    ("eegnet_speech", 10, 750, 250, 61, 12, 19_565, 127_456),
    ("cnn_bigru", 10, 90, 30, 61, 12, 616_765, 838_144),
    ("conformer_speech", 10, 750, 250, 61, 12, 4_176_317, 3_955_328),
    ("duin", 10, 3000, 1000, 61, 12, 5_052_797, 4_934_208),
]


@pytest.mark.parametrize("row", COUNTS, ids=lambda row: f"{row[0]}-{row[2]}")
def test_parameter_counts_match_the_specification(row, monkeypatch):
    encoder, n_channels, n_times, sfreq, n_classes, n_subjects, *expected = row
    monkeypatch.setattr("sklas._estimators.network.train", lambda *args: [])
    y = np.arange(n_classes)
    X = Trials(np.ones((n_classes, n_channels, n_times)), sfreq=sfreq, subjects=y % n_subjects)
    params = {"per_subject": n_subjects > 1, "validation_fraction": 0}
    models = (
        CLSClassifier(encoder, **params),
        LaSClassifier(encoder, text_encoder="random", **params),
    )
    networks = [model.fit(X, y).module_ for model in models]
    assert [sum(p.numel() for p in net.parameters() if p.ndim) for net in networks] == expected


@pytest.mark.parametrize("training", [False, True], ids=["eval", "train"])
@pytest.mark.parametrize(
    "name", [*sorted(ENCODERS.keys() - {"linear", "tangent", "harmonic", "cnn_bigru"}), "prime"]
)
def test_fast_paths_match_the_layer_by_layer_form(name, training, monkeypatch):
    monkeypatch.setattr(convolution, "_SPECTRAL_FROM", 0)
    monkeypatch.setattr(convolution, "_SPECTRAL_CHANNELS", 0)
    torch.manual_seed(0)
    n_channels = 65 if name == "prime" else 5
    encoder = (
        TokenEncoder(SIZES["small"]) if name == "prime" else make_encoder(name, Layout(5, 203, 100))
    )
    for module in encoder.modules():
        if isinstance(module, Dropout):
            module.p = 0
        if isinstance(module, nn.BatchNorm2d):
            module.eps = 1e-12
            for values in (module.weight, module.bias, module.running_mean, module.running_var):
                nn.init.uniform_(values, 0.5, 1.5)
    x = torch.randn(4, n_channels, 203, dtype=torch.float64)

    def run():
        twin, given = copy.deepcopy(encoder).double().train(training), x.clone().requires_grad_()
        output = twin(given)
        output.sin().sum().backward()
        with torch.no_grad():
            return [output, twin(x), given.grad, *(p.grad for p in twin.parameters())]

    fast = run()
    with layer_by_layer():
        plain = run()
    for ours, theirs in zip(fast, plain, strict=True):
        torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", sorted(ENCODERS.keys() - {"linear", "harmonic"}))
def test_the_stated_minimum_length_works_and_one_less_is_refused(name):
    shortest = make_encoder(name, Layout(4, 400, 128)).min_times
    encoder = make_encoder(name, Layout(4, shortest, 128))
    if name == "tangent":
        encoder.prepare([{"x": torch.randn(8, 4, shortest), "y": torch.zeros(8)}])
    layers, width = encoder.class_layers(2)
    assert layers(encoder(torch.randn(2, 4, shortest))).shape == (2, width)
    with pytest.raises(ValueError, match=f"at least {shortest} samples"):
        make_encoder(name, Layout(4, shortest - 1, 128))


def test_tangent_vectors_match_pyriemann_and_have_gradients():
    torch.manual_seed(0)
    encoder, x = (
        make_encoder("tangent", Layout(4, 128, 128), bands=[(8, 30)]),
        torch.randn(12, 4, 128),
    )
    encoder.prepare([{"x": x, "y": torch.zeros(12)}])
    reference = np.linalg.matrix_power(encoder.whiteners[0].double().numpy(), -2)
    expected = tangent_space(encoder._covariances(x)[:, 0].double().numpy(), reference)
    np.testing.assert_allclose(encoder.run_front(x)[:, 0], expected, atol=1e-4)
    for start in (torch.eye(3), torch.randn(3, 3)):
        assert torch.autograd.gradcheck(
            lambda a: _Logm.apply(a @ a.T), start.double().requires_grad_()
        )


def test_tsception_pairs_electrodes_by_name():
    layout = Layout(5, 256, 128, ("C4", "Cz", "Fc3.", "C3", "Fc4."))
    assert make_encoder("tsception", layout).sides.tolist() == [[2, 3], [4, 0]]


@pytest.mark.parametrize("p", [0.1, 0.5, 0.65])
def test_dropout_drops_its_share_and_keeps_the_mean(p):
    torch.manual_seed(0)
    dropped = Dropout(p)(torch.ones(7, 101, 303).mT)
    assert (dropped == 0).float().mean().item() == pytest.approx(p, abs=0.005)
    assert dropped.max().item() == pytest.approx(1 / (1 - p))
    assert abs(np.corrcoef(dropped[0].flatten(), dropped[1].flatten())[0, 1]) < 0.03
