"""The networks layer by layer, as their papers draw them: the reference for tests and timings.

Each function takes one of our modules and computes the same result from its weights, plainly.
"""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch import nn
from torch.nn import functional as F

from sklas.nn import convolution, layers, transformer
from sklas.nn.encoders import eegnet, spectral, st_transformer, tsception


@contextmanager
def layer_by_layer():
    """Run every sklas network through the plain forms below."""
    forms = [
        (convolution.TemporalSpatialConv, "forward", temporal_then_spatial),
        (eegnet._SpatialTemporalConv, "forward", eegnet_front),
        (eegnet._SeparableConv, "forward", separable),
        (layers.AveragePool, "forward", average_pool),
        (layers.Dropout, "forward", nn.Dropout.forward),
        (spectral.Unit, "forward", lambda self, x: self.rest(self.conv(x))),
        (st_transformer, "depthwise", depthwise),
        (transformer.Attention, "forward", attention),
        (tsception.TSception, "run_front", tsception_front),
    ]
    with ExitStack() as stack:
        for owner, name, form in forms:
            stack.enter_context(patch.object(owner, name, form))
        yield


def temporal_then_spatial(self, x):
    return self.norm(self.spatial(self.temporal(x[:, None])))


def eegnet_front(self, x):
    length = self.temporal.weight.shape[2]
    padded = F.pad(x[:, None], ((length - 1) // 2, length // 2))
    maps = F.conv2d(padded, self.temporal.weight[:, None])
    if self.training:
        maps = F.batch_norm(maps, None, None, self.gain[:, 0], self.shift, training=True, eps=1e-12)
    else:
        maps = maps * self.gain[..., None] + self.shift[:, None, None]
    spatial = self.spatial.weight.renorm(2, 0, 1)[:, None, :, None]
    return F.elu(self.norm(F.conv2d(maps, spatial, groups=len(self.shift))))


def separable(self, x):
    maps = depthwise(x, self.temporal.weight[:, 0])
    return F.elu(self.norm(F.conv2d(maps, self.pointwise.weight[..., None, None])))


def depthwise(x, kernels, bias=None):
    length = kernels.shape[1]
    padded = F.pad(x.contiguous(), ((length - 1) // 2, length // 2))
    return F.conv2d(padded, kernels[:, None, None], bias, groups=len(kernels))


def average_pool(self, x):
    return F.avg_pool2d(x, (1, self.size), (1, self.stride), (0, self.padding))


def attention(self, x, source=None, valid=None):
    source = x if source is None else source
    q, k, v = (
        layer(tokens).unflatten(2, (self.n_heads, -1))
        for layer, tokens in ((self.query, x), (self.key, source), (self.value, source))
    )
    scores = torch.einsum("bnhd,bmhd->bhnm", self.query_norm(q), self.key_norm(k)) * self.scale
    if valid is not None:
        scores = scores.masked_fill(~valid[:, None, None], -torch.inf)
    return self.output(
        torch.einsum("bhnm,bmhd->bnhd", self.dropout(scores.softmax(-1)), v).flatten(2)
    )


def tsception_front(self, x, **context):
    scales = [F.conv2d(x[:, None], conv.weight[:, None], conv.bias) for conv in self.temporal]
    maps = self.temporal_norm(torch.cat([F.avg_pool2d(F.leaky_relu(s), (1, 8)) for s in scales], 3))
    return torch.cat(
        [self.whole_head(maps), *(self.hemisphere(maps[:, :, side]) for side in self.sides)], 2
    )
