import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sklas.model_selection import holm, paired_differences, paired_tests


def table(**accuracies):
    rows = [
        {"estimator": name, "subject": subject, "accuracy": value}
        for name, values in accuracies.items()
        for subject, value in enumerate(values)
    ]
    return pd.DataFrame(rows)


def test_holm_adjusted_p_values_match_those_of_the_paper():
    noise = stats.zscore(np.random.default_rng(0).normal(size=35), ddof=1)
    t_values = np.array([0.35, -1.04, -2.02])
    a, b, c = noise + t_values[:, None] / np.sqrt(35)
    tests = paired_tests(table(reference=np.zeros(35), a=a, b=b, c=c), "reference")
    np.testing.assert_allclose(tests["t"], t_values)
    np.testing.assert_allclose(tests["d_z"], t_values / np.sqrt(35))
    np.testing.assert_allclose(tests["p_holm"], [0.728, 0.61, 0.154], atol=2e-3)


def test_datasets_as_units_give_the_effect_size_printed_for_prime():
    eegnet = "6369 8170 5281 5665 7856 7644 7054 6953 4271 5337 3651 2932 2587 6349 2699 5480"
    prime = "6982 7956 5879 6387 8639 8065 7168 7852 5908 6782 4728 4051 3464 7968 4769 6843"
    means = table(eegnet=map(int, eegnet.split()), prime=map(int, prime.split()))
    means = means.rename(columns={"subject": "dataset"})
    subjects = [means.assign(subject=i, accuracy=means["accuracy"] + i) for i in (-50, 50)]
    test = paired_tests(pd.concat(subjects), "eegnet", by="dataset", alternative="greater").iloc[0]
    assert (test["n"], test["wins"], test["losses"]) == (16, 15, 1)
    assert test["d_z"] == pytest.approx(1.59, abs=0.01)
    assert test["p_wilcoxon"] == pytest.approx(3 / 2**16)  # The one loss has rank 2.


def test_rows_are_paired_by_subject_whatever_their_order():
    a, b = np.random.default_rng(1).uniform(size=(2, 12))
    scores = table(a=a, b=b).sample(frac=1, random_state=0)
    test, expected = paired_tests(scores, [("a", "b")]).iloc[0], stats.ttest_rel(a, b)
    assert test["p"] == pytest.approx(expected.pvalue)
    assert (test["low"], test["high"]) == pytest.approx(expected.confidence_interval())


def test_one_id_in_two_datasets_is_two_subjects():
    scores = pd.concat(table(a=[0.9], b=[b]).assign(dataset=b) for b in (0.5, 0.7))
    assert paired_differences(scores, "a", "b").tolist() == [0.4, 0.2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("a", "b"), [([0.7], [0.6]), ([0.3, 0.6], [0.1 + 0.2, 0.6])])
def test_no_spread_gives_no_p_value(a, b):
    test = paired_tests(table(a=a, b=b), "b").iloc[0]
    assert np.isnan([test["p"], test["p_holm"], test["p_wilcoxon"]]).all()
    assert test["losses"] == 0


def test_holm_is_monotone_capped_and_keeps_nan():
    np.testing.assert_allclose(holm([0.6, np.nan, 0.01, 0.011]), [1, np.nan, 0.04, 0.04])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": "c"}, "no estimator 'c'"),
        ({"against": "b", "metric": "auc"}, "lacks the columns"),
        ({"against": "b", "by": "fold"}, "by must be"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        paired_tests(table(a=[1, 2], b=[2, 2]), **options)
