import numpy as np
import pytest

from sklas.adaptation._blending import weigh_by_margin


def test_flawless_experts_are_weighed_by_signal_over_noise_and_a_guesser_is_dropped():
    y = np.arange(600) % 6
    margins, units = np.array([8, 16, 0]), np.array([1, 0.01, 1])
    noise = np.random.default_rng(0).standard_normal((600, 6, 3))
    weights = weigh_by_margin(units * (noise + np.eye(6)[y, :, None] * margins), y) * units
    assert weights[1] / weights[0] == pytest.approx(2, rel=0.1)
    assert weights[2] == 0
