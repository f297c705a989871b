"""A network traced for one window at a time.

On one window most of the time goes to Python and to work that depends on the weights alone.
A frozen trace has neither.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional as F

from sklas._data.trials import Trials
from sklas._estimators.windowed import WindowedDecoder
from sklas._signal.calibration import temperature_at
from sklas._signal.scaling import restandardize

Scorer = Callable[[NDArray[np.float64]], NDArray[np.float64]]

_CONVOLUTION = torch.ops.aten.convolution.default
_BLOCK, _FEW_PRODUCTS = 16, 2**20


class TracedNetwork:
    """Stands in for ``predict_proba`` on single windows, where it is seen to agree with it.

    Parameters
    ----------
    decoder : estimator
        Fitted. Anything but a network on the CPU is left untraced.
    probes : Trials of shape (n_probes, n_channels, n_times)
        Unlike windows. The first is traced, and all are compared.
    """

    def __init__(self, decoder: Any, probes: Trials) -> None:
        self._probes, self._graph = probes, None
        if isinstance(decoder, WindowedDecoder) and decoder.aggregation == "logit":
            self._graph = _trace(decoder, probes[0])

    def scorer(self, decoder: Any) -> Scorer | None:
        """Return a function from (n_channels, n_times) to the probabilities of ``classes_``.

        `decoder` is the traced one, with any candidates. None means that the trace cannot serve.
        """
        if (graph := self._graph) is None:
            return None
        candidates = _encode_candidates(decoder)

        def score(window: NDArray[np.float64]) -> NDArray[np.float64]:
            with torch.inference_mode():
                return graph(torch.from_numpy(window), candidates).numpy()

        try:
            traced = np.array([score(window) for window in np.array(self._probes)])
        except RuntimeError:
            return None
        plain = decoder.predict_proba(self._probes)
        agrees = traced.shape == plain.shape and np.allclose(traced, plain, rtol=1e-4, atol=0)
        return score if agrees else None


@torch.no_grad()
def _encode_candidates(decoder: WindowedDecoder) -> Any:
    return decoder.module_.encode_candidates(decoder.network_candidates())


@torch.no_grad()
def _trace(decoder: WindowedDecoder, probe: Trials) -> Any:
    _, x, context = next(decoder.network_inputs(probe))
    candidates, module = _encode_candidates(decoder), decoder.module_
    if x.device.type != "cpu" or x.shape != probe.shape or not torch.is_tensor(candidates):
        return None
    if any(isinstance(part, nn.RNNBase) for part in module.modules()):
        return None  # The trace would unroll it, which takes many seconds.
    temperature = temperature_at(decoder.temperatures_, x.shape[2])

    def probabilities(window: Tensor, candidates: Tensor) -> Tensor:
        encoded = module.encode_trials(restandardize(window[None]).float(), **context)
        return (module.score(encoded, candidates)[0].double() / temperature).softmax(0)

    inputs = (torch.from_numpy(np.array(probe)[0]), candidates)
    with warnings.catch_warnings(action="ignore"):
        try:
            # jit.trace would fix a branch on the data in silence; make_fx refuses to.
            graph = make_fx(probabilities, {_CONVOLUTION: _as_product})(*inputs).eval()
            return torch.jit.freeze(torch.jit.trace(graph, inputs, check_trace=False)).forward
        except Exception:  # A user's encoder can fail to trace in any way, and still predict.
            return None


def _as_product(x: Tensor, kernels: Tensor, bias: Tensor | None, *options: Any) -> Any:
    """Write a small depthwise convolution as matrix products, which are quicker to set going."""
    (n_maps, *_, length), n_times = kernels.shape, x.shape[-1]
    reach = length // 2
    keeps_length = length % 2 and options == ([1, 1], [0, reach], [1, 1], False, [0, 0], n_maps)
    is_small = x.shape == (1, n_maps, 1, n_times) and x.numel() * length < _FEW_PRODUCTS
    if not keeps_length or not is_small or kernels.shape[2] > 1:
        return NotImplemented
    shifts = [F.pad(kernels[:, 0, 0], (shift, _BLOCK - 1 - shift)) for shift in range(_BLOCK)]
    padded = F.pad(x[0, :, 0], (reach, reach + -n_times % _BLOCK))
    blocks = padded.unfold(1, _BLOCK + length - 1, _BLOCK).contiguous()
    filtered = blocks.bmm(torch.stack(shifts, 2)).flatten(1)[None, :, None, :n_times]
    return filtered if bias is None else filtered + bias[:, None, None]
