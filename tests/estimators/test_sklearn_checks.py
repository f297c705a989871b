import pytest
from sklearn.utils.estimator_checks import check_estimator

from sklas import CLSClassifier, LaSClassifier

PARAMS = {"encoder": "linear", "max_epochs": 12, "learning_rate": 0.03, "verbose": False}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [LaSClassifier(text_encoder="random", **PARAMS), CLSClassifier(**PARAMS)],
    ids=["LaS", "CLS"],
)
def test_linear_encoder_passes_the_estimator_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert sum(result["status"] == "passed" for result in results) >= 50
