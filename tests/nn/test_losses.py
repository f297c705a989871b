import numpy as np
import pytest
import torch
from scipy.special import log_softmax

from sklas.nn import contrastive_loss, lower_bound

Y = np.array([0, 0, 0, 1, 2, 2])
SCORES = np.random.default_rng(0).normal(size=(6, 3))
PAIRS = SCORES[:, Y]
TO_TEXT, TO_NEURAL = (-np.diag(log_softmax(PAIRS, axis)).mean() for axis in (1, 0))


def siglip(positive):
    return np.logaddexp(0, -np.where(positive, 1, -1) * PAIRS).sum() / 6


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("neural_to_text", TO_TEXT),
        ("text_to_neural", TO_NEURAL),
        ("infonce", (TO_TEXT + TO_NEURAL) / 2),
        ("siglip", siglip(np.eye(6))),
        ("class_siglip", siglip(Y[:, None] == Y)),
    ],
)
def test_each_loss_matches_its_formula(name, expected):
    assert contrastive_loss(name, torch.tensor(PAIRS), torch.tensor(Y)).item() == pytest.approx(
        expected
    )


def test_neural_to_text_is_cross_entropy_with_class_counts():
    logs = np.log(np.bincount(Y))
    expected = -log_softmax(SCORES + logs, 1)[np.arange(6), Y].mean() + logs[Y].mean()
    loss = contrastive_loss("neural_to_text", torch.tensor(PAIRS), torch.tensor(Y))
    assert loss.item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("m", "infonce", "diagonal"),
    [(1, 0, 0), (2, 0.6931, 1.3863), (4, 1.3863, 2.2493), (8, 2.0794, 3.0142)],
)
def test_lower_bounds(m, infonce, diagonal):
    y = torch.arange(3).repeat(m)
    bounds = [lower_bound(name, y).item() for name in ("infonce", "siglip", "class_siglip")]
    assert bounds == pytest.approx([infonce, diagonal, 0], abs=1e-4)
