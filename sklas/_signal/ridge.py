"""Ridge regression on class labels."""

from __future__ import annotations

import torch
from torch import Tensor


def ridge_weights(features: Tensor, members: Tensor, penalty: float) -> Tensor:
    """Return weights of shape (n_features, n_classes), solving in whichever space is smaller.

    Parameters
    ----------
    features : Tensor of shape (n, n_features)
        Centred.
    members : Tensor of shape (n, n_classes)
        One-hot classes.
    penalty : float
        In units of the mean square length of the rows of `features`.
    """
    is_wide, targets = features.shape[1] > len(features), members - members.mean(0)
    gram = (features @ features.T if is_wide else features.T @ features).double()
    gram.diagonal().add_(penalty * gram.trace() / len(features) + 1e-20)
    solved = torch.linalg.solve(gram, (targets if is_wide else features.T @ targets).double())
    return features.T @ solved.to(features) if is_wide else solved.to(features)
