import copy
import gc
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklas import FBCSPLDA, CLSClassifier, LaSClassifier, Trials
from sklas.online import SlidingDecoder
from sklas.preprocessing import BandPass, Crop, EuclideanAlignment, Resample

SFREQ = 128
CAUSAL = BandPass(5, 40, causal=True)


def filtered(recording, *filters):
    return np.asarray(make_pipeline(*filters).transform(Trials(recording[None], sfreq=SFREQ)))[0]


def windows(recording, length=128, stride=64, **details):
    cut = np.lib.stride_tricks.sliding_window_view(recording, length, axis=1)[:, ::stride]
    return Trials(cut.swapaxes(0, 1), sfreq=SFREQ, **details)


def sliding(estimator, **options):
    return SlidingDecoder(estimator, **{"sfreq": SFREQ, "window": 1.0, "stride": 0.5} | options)


def probabilities(decisions):
    return np.array([decision.probabilities for decision in decisions])


def last_samples(decisions):
    return [round(decision.time * SFREQ) for decision in decisions]


@pytest.fixture(scope="module")
def fbcsp(ssvep):
    return FBCSPLDA().fit(ssvep.X, ssvep.y)


@pytest.mark.parametrize("name", ["fbcca", "fbcsp", "network"])
def test_streaming_equals_offline_for_any_chunks(name, request, recording):
    clf = request.getfixturevalue(name)
    signal = recording + 500
    filters = (BandPass(5, None, causal=True), BandPass(None, 40, order=2, causal=True))
    offline = windows(filtered(signal, *filters), stride=160)
    expected, labels = clf.predict_proba(offline), clf.predict(offline).tolist()

    @settings(max_examples=15)
    @given(st.lists(st.integers(0, signal.shape[1]), max_size=40), st.booleans())
    def check(cuts, is_stamped):
        live, decisions = sliding(make_pipeline(*filters, clf), stride=1.25), []
        for at in np.split(np.arange(signal.shape[1]), sorted(cuts)):
            decisions += live.push(signal[:, at], at / SFREQ if is_stamped else None)
        assert_allclose(probabilities(decisions), expected, rtol=1e-4)
        assert [decision.label for decision in decisions] == labels
        assert last_samples(decisions) == list(range(127, signal.shape[1], 160))

    check()


def test_one_sample_at_a_time_equals_all_at_once(fbcca, recording):
    one, other = (sliding(make_pipeline(CAUSAL, fbcca)) for _ in range(2))
    singly = [decision for sample in recording.T for decision in one.push(sample[:, None])]
    assert_array_equal(probabilities(singly), probabilities(other.push(recording)))


def test_the_planted_frequency_is_found_with_default_window_and_channels(fbcca, ssvep, recording):
    decisions = SlidingDecoder(fbcca, sfreq=SFREQ, stride=1.5).push(recording)
    assert [decision.label for decision in decisions] == ssvep.y[:8].tolist()


@pytest.mark.parametrize("name", ["fbcca", "network"])
def test_channels_are_found_by_name_and_unread_ones_may_be_nan(name, request, ssvep, recording):
    pipeline = make_pipeline(CAUSAL, request.getfixturevalue(name))
    names = ["trigger", *(f"EEG {each}" for each in ssvep.X.ch_names[::-1])]
    shuffled = np.vstack([np.full(recording.shape[1], np.nan), recording[::-1]])
    found = sliding(pipeline, channels=names).push(shuffled)
    assert_allclose(probabilities(found), probabilities(sliding(pipeline).push(recording)), 1e-5)


@pytest.mark.parametrize("fault", ["nan", "infinity", "masked", "gap", "clock reset"])
@pytest.mark.parametrize("chunk_size", [37, 320, 2000])
def test_a_fault_gives_no_decision_and_the_filter_recovers(fault, chunk_size, fbcca, recording):
    signal, times = np.ma.array(recording.copy()), np.arange(recording.shape[1]) / SFREQ
    end_of_clean = 320 if fault in ("gap", "clock reset") else 319
    if fault == "gap":
        times[320:] += 1 / SFREQ
    elif fault == "clock reset":
        times[320:] -= 100
    else:
        signal[3, 319] = {"nan": np.nan, "infinity": np.inf, "masked": np.ma.masked}[fault]
    live, decisions = sliding(make_pipeline(CAUSAL, fbcca)), []
    for start in range(0, len(times), chunk_size):
        at = slice(start, start + chunk_size)
        decisions += live.push(signal[:, at], times[at])
    runs = (recording[:, :end_of_clean], recording[:, 320:])
    expected = [fbcca.predict_proba(windows(filtered(run, CAUSAL))) for run in runs]
    assert_allclose(probabilities(decisions), np.vstack(expected), rtol=1e-4)


def test_jitter_is_a_gap_only_beyond_max_jitter(fbcca, recording):
    times = np.arange(recording.shape[1]) / SFREQ
    times[::50] += 0.006
    with pytest.warns(UserWarning, match="raise max_jitter"):
        assert not sliding(fbcca).push(recording, times)
    assert len(sliding(fbcca, max_jitter=0.01).push(recording, times)) == 23


def test_an_amplifier_that_stands_still_gives_no_decision(fbcca, recording):
    signal = recording[:, :640].copy()
    signal[:, 256:448] = signal[:, 256:257]
    decisions = sliding(make_pipeline(CAUSAL, fbcca)).push(signal)
    assert last_samples(decisions) == [127, 191, 255, 319, 511, 575, 639]


def test_an_interrupted_push_counts_as_a_gap(fbcca, recording):
    def fail_once(X):
        if failures:
            raise failures.pop()
        return X

    failures = []
    live = sliding(make_pipeline(BandPass(), FunctionTransformer(fail_once), fbcca))
    failures.append(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        live.push(recording)
    assert not live.push(recording[:, :127])
    assert len(live.push(recording[:, 127:128])) == 1


@pytest.mark.parametrize("name", ["fbcca", "network"])
def test_candidates_change_and_return(name, request, recording):
    clf, pair = request.getfixturevalue(name), ["8.0 Hz", "11.0 Hz"]
    live = sliding(clf, stride=1.0)
    for candidates in (pair, None):
        live.set_candidates(candidates)
        decisions, view = live.push(recording), clf.with_candidates(candidates)
        assert_array_equal(decisions[0].classes, view.classes_)
        expected = view.predict_proba(windows(recording, stride=128))
        assert_allclose(probabilities(decisions), expected, rtol=1e-4)
    assert clf.candidates is None


@pytest.mark.parametrize("step", [BandPass(5, 40), Resample(64)], ids=["zero-phase", "resample"])
def test_steps_that_look_ahead_run_on_each_window(step, fbcca, ssvep, recording):
    pipeline = make_pipeline(step, BandPass(5, 25, causal=True), clone(fbcca))
    pipeline.fit(ssvep.X, ssvep.y)
    decisions = SlidingDecoder(pipeline, sfreq=SFREQ, stride=0.5).push(recording)
    assert_allclose(probabilities(decisions), pipeline.predict_proba(windows(recording, 192)), 1e-4)


def test_crop_sets_the_window_and_warns_after_a_step_that_read_beyond_it(fbcca, ssvep, recording):
    pipeline = make_pipeline(Crop(0.25, 1.0), clone(fbcca)).fit(ssvep.X, ssvep.y)
    decisions = SlidingDecoder(pipeline, sfreq=SFREQ, stride=0.5).push(recording)
    assert_allclose(
        probabilities(decisions), pipeline[-1].predict_proba(windows(recording, 96)), 1e-4
    )
    with pytest.warns(UserWarning, match="BandPass comes before Crop"):
        SlidingDecoder(make_pipeline(BandPass(), pipeline), sfreq=SFREQ)


def test_alignment_uses_the_subjects_reference_and_refuses_a_stranger(fbcsp, ssvep, recording):
    pipeline = make_pipeline(EuclideanAlignment(), clone(fbcsp)).fit(ssvep.X, ssvep.y)
    known = ssvep.X.subjects[0]
    decisions = sliding(pipeline, subject=known, dataset=ssvep.X.dataset).push(recording)
    offline = windows(recording, subjects=known, dataset=ssvep.X.dataset)
    assert_allclose(probabilities(decisions), pipeline.predict_proba(offline), rtol=1e-4)
    with pytest.raises(ValueError, match="new subject 'new'"):
        sliding(pipeline, subject="new")
    pipeline[0].fit(windows(recording, subjects="new"))
    assert len(sliding(pipeline, subject="new").push(recording)) == len(decisions)


def test_frozen_and_searched_pipelines_are_opened(fbcca, ssvep, recording):
    search = GridSearchCV(make_pipeline(CAUSAL, "passthrough", fbcca), {"fbcca__bands": [1]}, cv=2)
    search.fit(ssvep.X, ssvep.y)
    expected = search.best_estimator_[-1].predict_proba(windows(filtered(recording, CAUSAL)))
    assert_allclose(probabilities(sliding(FrozenEstimator(search)).push(recording)), expected, 1e-4)


def test_an_estimator_from_elsewhere_gets_arrays(ssvep, recording):
    power = FunctionTransformer(lambda X: np.log(X.var(2)))
    pipeline = make_pipeline(power, LogisticRegression()).fit(np.asarray(ssvep.X), ssvep.y)
    live = sliding(pipeline, channels=9)
    expected = pipeline.predict_proba(np.asarray(windows(recording)))
    assert_allclose(probabilities(live.push(recording)), expected)
    with pytest.raises(ValueError, match="fixed set of classes"):
        live.set_candidates(["8.0 Hz"])
    with pytest.raises(ValueError, match="cannot find channels by name"):
        sliding(pipeline, channels=ssvep.X.ch_names)
    with pytest.raises(ValueError, match="Pass window="):
        sliding(pipeline, channels=9, window=None)


@pytest.mark.parametrize("kind", [LaSClassifier, CLSClassifier])
def test_a_network_runs_traced_with_any_candidates(kind, ssvep, recording):
    options = {"text_encoder": "random"} if kind is LaSClassifier else {}
    clf = kind(window=1.0, max_epochs=1, random_state=0, **options).fit(ssvep.X, ssvep.y)
    live, calls = sliding(clf), []
    live.set_candidates(["8.0 Hz", "11.0 Hz"])
    clf.module_.encoder.register_forward_hook(lambda *args: calls.append(args))
    assert live.push(recording)
    assert not calls


class ClipsSpikes(torch.nn.Module):
    def forward(self, x):
        return (x.clamp(-1, 1) if x.abs().max() > 10 else x).flatten(1)


def test_an_encoder_that_branches_on_its_input_is_not_traced(ssvep, recording):
    clf = CLSClassifier(ClipsSpikes(), window=1.0, max_epochs=1, random_state=0)
    clf.fit(ssvep.X, ssvep.y)
    spiky = recording.copy()
    spiky[0, ::100] = 1e4
    assert_allclose(
        probabilities(sliding(clf).push(spiky)), clf.predict_proba(windows(spiky)), 1e-4
    )


def test_an_hour_runs_in_flat_memory(network, recording):
    live, minute = sliding(make_pipeline(CAUSAL, network), stride=6.0), np.tile(recording, 5)
    held = []
    tracemalloc.start()
    try:
        for minutes in (5, 55):
            assert all(len(live.push(minute)) == 10 for _ in range(minutes))
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[1] - held[0] < minute.nbytes / 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sfreq": 256}, "256 Hz"),
        ({"sfreq": None}, "sfreq"),
        ({"channels": ["Oz", "O1"]}, "missing"),
        ({"channels": 4}, "4 channels"),
        ({"channels": "Oz"}, "channels"),
        ({"window": 0.25}, "at least 128 samples"),
        ({"window": -1}, "window"),
        ({"stride": 0}, "stride"),
        ({"stride": 0.001}, "under one sample"),
    ],
)
def test_a_mismatch_is_raised_before_the_stream_starts(options, message, network):
    with pytest.raises(ValueError, match=message):
        sliding(network, **options)


def test_unusable_estimators_are_refused(fbcca):
    with pytest.raises(NotFittedError):
        sliding(clone(fbcca))
    with pytest.raises(ValueError, match=r"sklas\.load"):
        sliding("model.safetensors")
    with pytest.raises(ValueError, match="newest samples would go unread"):
        sliding(copy.copy(fbcca).set_params(decision_time=0.5))


def test_bad_chunks_are_refused(fbcca, recording):
    live = sliding(fbcca)
    with pytest.raises(ValueError, match="Transpose"):
        live.push(recording.T)
    with pytest.raises(ValueError, match="one finite time for each"):
        live.push(recording, [0.0])
    live.push(recording)
    with pytest.raises(ValueError, match="all or none"):
        live.push(recording[:, :1], [12.0])
