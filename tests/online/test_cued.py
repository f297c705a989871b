import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from sklas import LaSClassifier, Trials
from sklas.online import CuedDecoder, DynamicStopping, SlidingDecoder
from sklas.preprocessing import BandPass, Crop

SFREQ, LENGTH = 128, 192
ONSETS = 1.5 * np.arange(8)
PHASED = {f"{f}.0 Hz": f"An SSVEP at {f} Hz with phase 0 degrees." for f in (11, 14, 8)}


def cued(estimator, onsets=ONSETS, **options):
    live = CuedDecoder(estimator, sfreq=SFREQ, **options)
    for onset in onsets:
        live.start_trial(onset)
    return live


def finals(decisions):
    return [decision for decision in decisions if decision.is_final]


def labels(decisions):
    return [decision.label for decision in finals(decisions)]


@pytest.fixture(scope="module")
def stopper(fbcca, ssvep):
    stopper = DynamicStopping(FrozenEstimator(fbcca), error_rate=0.05, stride=0.25)
    return stopper.fit(ssvep.X[18:], ssvep.y[18:])


def test_live_stopping_equals_offline_for_any_chunks_and_marker_delays(stopper, ssvep, recording):
    signal = recording.copy()
    signal[:, LENGTH : 2 * LENGTH] += 100 * np.random.default_rng(0).normal(size=(9, LENGTH))
    band = BandPass(5, 40, causal=True)
    clean = np.asarray(band.transform(Trials(signal[None], sfreq=SFREQ)))[0]
    expected = stopper.decide(np.stack(np.hsplit(clean, 8)))
    assert len(set(expected.times)) > 2
    assert not expected.decided.all()

    @given(st.integers(1, 200), st.floats(-5, 1.9))
    def check(chunk_size, delay):
        live, waiting, decisions = cued(make_pipeline(band, stopper), []), list(ONSETS), []
        for start in range(0, signal.shape[1], chunk_size):
            at = np.arange(start, min(start + chunk_size, signal.shape[1]))
            while waiting and min(waiting[0] + delay, 11.9) <= at[-1] / SFREQ:
                live.start_trial(1000 + waiting.pop(0))
            decisions += finals(live.push(signal[:, at], 1000 + at / SFREQ))
        assert labels(decisions) == np.where(expected.decided, expected.labels, None).tolist()
        assert_allclose([each.duration for each in decisions], expected.times)
        assert_allclose([each.probabilities for each in decisions], expected.probabilities, 1e-4)
        assert_allclose([each.onset for each in decisions], 1000 + ONSETS)

    check()


def test_an_ordinary_estimator_reports_at_each_stride_and_chooses_last(network, ssvep, recording):
    decisions = cued(network, ONSETS[2:3], max_time=1.5, stride=0.25).push(recording)
    assert [(each.duration, each.is_final) for each in decisions] == [
        (1.0, False),
        (1.25, False),
        (1.5, True),
    ]
    assert [each.label for each in decisions] == [None, None, network.predict(ssvep.X[2])[0]]
    expected = [network.predict_proba(ssvep.X[2, :, :n])[0] for n in (128, 160, 192)]
    assert_allclose([each.probabilities for each in decisions], expected, rtol=1e-4)


def test_a_trial_starts_at_the_next_sample_by_default(fbcca, ssvep):
    live = cued(fbcca, [], min_time=1.5)
    clock = iter(7 + np.arange(3 * LENGTH).reshape(3, -1) / SFREQ)
    for trial, expected in zip(
        np.asarray(ssvep.X[:3]), fbcca.predict_proba(ssvep.X[:3]), strict=True
    ):
        live.start_trial()
        (decision,) = live.push(trial, next(clock))
        assert_allclose(decision.probabilities, expected, rtol=1e-4)


def test_the_models_latency_after_the_stimulus_is_skipped(fbcca, ssvep, recording):
    pipeline = make_pipeline(Crop(0.25, 1.0), clone(fbcca)).fit(ssvep.X, ssvep.y)
    from_arrays = (
        clone(fbcca).set_params(sfreq=SFREQ).fit(np.asarray(ssvep.X)[..., 32:128], ssvep.y)
    )
    for live in (cued(pipeline, stride=1), cued(from_arrays, stride=1, tmin=0.25)):
        found = [decision.probabilities for decision in live.push(recording)]
        assert_allclose(found, pipeline.predict_proba(ssvep.X[:8]), rtol=1e-4)


def test_each_trial_has_its_own_candidates(stopper, ssvep, recording):
    live, sets = cued(stopper, []), [["8.0 Hz", "14.0 Hz"], None, ["11.0 Hz", "14.0 Hz"]]
    for onset, candidates in zip(ONSETS, sets, strict=False):
        live.start_trial(onset, candidates=candidates)
    for trial, decision in enumerate(finals(live.push(recording))):
        expected = stopper.with_candidates(sets[trial]).decide(ssvep.X[trial])
        assert_allclose(decision.probabilities, expected.probabilities[0], rtol=1e-4)
        assert decision.duration == expected.times[0]
    assert trial == 2


@pytest.mark.parametrize("lost", [[0], [100], [191], list(range(-20, 30))])
@pytest.mark.parametrize("fault", ["nan", "gap"])
def test_a_fault_ends_only_its_own_trial(fault, lost, fbcca, ssvep, recording):
    signal, times = recording.copy(), np.arange(recording.shape[1]) / SFREQ
    lost = 2 * LENGTH + np.array(lost)
    if fault == "nan":
        signal[0, lost] = np.nan
    else:
        signal, times = np.delete(signal, lost, axis=1), np.delete(times, lost)
    expected = ssvep.y[:8].astype(object)
    expected[np.unique(lost // LENGTH)] = None
    assert labels(cued(fbcca, stride=0.75).push(signal, times)) == expected.tolist()


def test_the_next_stimulus_ends_an_open_trial(fbcca, ssvep, recording):
    decisions = finals(cued(fbcca, [0.5, 1.5], stride=0.75).push(recording))
    assert labels(decisions) == [None, ssvep.y[1]]
    assert (decisions[0].probabilities, decisions[0].duration) == (None, 0.75)


def test_a_marker_that_comes_too_late_gives_an_abstention(fbcca, recording):
    live = cued(fbcca, [], min_time=1.5)
    for chunk in np.hsplit(recording, 12):
        assert not live.push(chunk)
    live.start_trial(1.5)
    assert labels(live.push(recording[:, :1])) == [None]


def test_a_lower_time_limit_takes_effect_without_a_fit(stopper, recording):
    brief = copy.copy(stopper).set_params(decision_time=0.4)
    assert max(decision.duration for decision in cued(brief).push(recording)) == 51 / SFREQ


def test_misuse_is_refused(stopper, fbcca):
    with pytest.raises(ValueError, match="Use CuedDecoder"):
        SlidingDecoder(stopper, sfreq=SFREQ)
    with pytest.raises(ValueError, match="times that it was fitted with"):
        cued(stopper, stride=0.05)
    with pytest.raises(ValueError, match="after the time limit"):
        cued(fbcca, min_time=2)
    with pytest.raises(ValueError, match="onset must be a time"):
        cued(fbcca, [np.nan], min_time=1.5)
    with pytest.raises(ValueError, match="no entry for"):
        cued(fbcca, min_time=1.5).start_trial(candidates=["unheard of"])


def test_a_time_locked_model_is_told_its_onset_and_cannot_slide(ssvep, recording):
    clf = LaSClassifier("harmonic", prompts=PHASED, text_encoder="random", max_epochs=1)
    late = ssvep.X[..., 16:]
    clf.set_params(random_state=0).fit(late, ssvep.y)
    decisions = cued(clf, ONSETS[:2], min_time=0.5, max_time=1.25, stride=0.5).push(recording)
    expected = [clf.predict_proba(late[i, :, :n])[0] for i in (0, 1) for n in (64, 128, 160)]
    assert_allclose([decision.probabilities for decision in decisions], expected, rtol=1e-3)
    with pytest.raises(ValueError, match="Use CuedDecoder"):
        SlidingDecoder(clf, sfreq=SFREQ)
    with pytest.raises(ValueError, match="correct each onset"):
        cued(clf, tmin=0.2)


def test_the_next_sample_is_the_onset_after_an_empty_push_or_a_pause(fbcca, ssvep):
    live, decisions = CuedDecoder(fbcca, sfreq=SFREQ), []
    for number, signal in enumerate(np.asarray(ssvep.X[:3])):
        live.start_trial()
        assert live.push(signal[:, :0], []) == []
        decisions += finals(live.push(signal, 100 + 5 * number + np.arange(LENGTH) / SFREQ))
    assert labels(decisions) == fbcca.predict(ssvep.X[:3]).tolist()
    assert [decision.onset for decision in decisions] == [100, 105, 110]
