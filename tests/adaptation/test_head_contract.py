"""The contract of all estimators, for heads on one fitted model."""

import functools

import pytest
import test_contract as contract
from planted import KINDS

from sklas import adaptation

pytestmark = contract.pytestmark


@functools.cache
def model():
    return KINDS["LaSClassifier-tangent"].make(contract.FREQS).fit(contract.TRIALS, contract.y)


@pytest.mark.parametrize(
    "check",
    [
        contract.test_is_an_unfitted_classifier,
        contract.test_pipeline_uses_it_as_classifier_and_as_transformer,
        contract.test_grid_search,
        contract.test_epochs_cross_validate_without_their_trigger_channel,
    ],
)
@pytest.mark.parametrize("name", adaptation.__all__)
def test_contract(name, check):
    head = getattr(adaptation, name)(model())
    quick = {"random_state": 0, "max_epochs": 2, "steps": 30}
    check(head.set_params(**{key: quick[key] for key in quick.keys() & head.get_params().keys()}))
