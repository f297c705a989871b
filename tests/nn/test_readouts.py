import torch
from torch import nn

from sklas.nn import CosineReadout, Descriptions


def test_nearly_collinear_sentences_get_distinct_prototypes():
    torch.manual_seed(0)
    pairs = torch.eye(8)[[0, 0, 1, 1]] + 0.2 * torch.eye(8)[2:6]
    descriptions = Descriptions(list("abcd"), 5 + pairs, torch.arange(4), 4)

    def sibling_cosine(**options):
        readout = CosineReadout(nn.Identity(), 1, 8, None, **options)
        readout.prepare(descriptions)
        first, second, *_ = readout.encode_candidates(descriptions)
        return first @ second

    assert sibling_cosine(center=False) > 0.99 > sibling_cosine() > 0.8
    assert sibling_cosine(whiten=True) < 0.3
