import json
import pickle

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklas import Trials
from sklas._data.labels import code_names, look_up


def numbered(first, n_trials, n_channels=3, n_times=8, **details):
    """Trials whose samples and subject both give away the trial's number."""
    numbers = np.arange(first, first + n_trials)
    data = 1000.0 * numbers[:, None, None] + np.arange(n_channels * n_times).reshape(n_channels, -1)
    return Trials(data, subjects=numbers, **details)


@st.composite
def row_keys(draw, n):
    lists = st.lists(st.integers(-n, n - 1), min_size=1, max_size=12)
    masks = st.lists(st.booleans(), min_size=n, max_size=n).map(np.array)
    return draw(st.one_of(st.slices(n), lists, lists.map(np.array), masks))


@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.data())
def test_indexing_joined_trials_matches_numpy(sizes, data):
    starts = np.cumsum([0, *sizes])
    details = {"sfreq": 4, "ch_names": ["a", "b", "c"]}
    trials = Trials.concat(numbered(s, n, **details) for s, n in zip(starts, sizes, strict=False))
    array, numbers = np.asarray(numbered(0, starts[-1])), np.arange(starts[-1])
    names, tmin = np.array(["a", "b", "c"]), 0
    for _ in range(2):
        rows, start = data.draw(row_keys(len(array))), data.draw(st.integers(0, 3))
        channels = data.draw(st.permutations(range(len(names))))[:2]
        trials, array = trials[rows, channels, start:], array[rows][:, channels, start:]
        numbers, names, tmin = numbers[rows], names[channels], tmin + start / 4
        np.testing.assert_array_equal(np.asarray(pickle.loads(pickle.dumps(trials))), array)
        assert (trials.shape, trials.ch_names, trials.tmin) == (array.shape, list(names), tmin)
        if not len(array):
            break
        np.testing.assert_array_equal(trials.subjects, numbers)


@given(st.permutations(range(7)))
def test_unlike_trials_keep_their_own_layout_on_disk_too(tmp_path_factory, order):
    parts = [numbered(0, 3, sfreq=10, dataset="a"), numbered(3, 4, 2, 5, sfreq=20, dataset="b")]
    joined = Trials.concat(parts)[order]
    joined.append_to(folder := tmp_path_factory.mktemp("corpus"))
    for trials in (joined, joined.map(lambda part: part), Trials.open(folder)):
        assert trials.shape == (7,)
        for number, trial in zip(order, trials, strict=True):
            assert np.asarray(trial)[0, 0, 0] == 1000 * number
            assert (trial.sfreq, trial.groups[0]) == (
                (10, f"a/{number}") if number < 3 else (20, f"b/{number}")
            )
    with pytest.raises(ValueError, match="differ in"):
        np.asarray(joined)


@given(st.lists(st.text("ab18", min_size=1, max_size=3), min_size=2, max_size=5, unique=True))
def test_a_code_finds_its_own_entry_or_is_refused(keys):
    mapping, codes = {key: key.upper() for key in keys}, list(range(len(keys)))
    if keys == sorted(keys):
        names = code_names(mapping, codes, "prompts")
        assert look_up(mapping, codes, names, "prompts") == [k.upper() for k in np.unique(keys)]
    else:
        with pytest.raises(ValueError, match="sorted order"):
            code_names(mapping, codes, "prompts")
    with pytest.raises(ValueError, match="one entry for each"):
        code_names(mapping, codes[:-1], "prompts")


def test_epochs_keep_their_details_and_lose_auxiliary_and_bad_channels():
    info = mne.create_info(["C3", "C4", "Cz", "EOG", "STI"], 100, ["eeg"] * 3 + ["eog", "stim"])
    info["bads"] = ["Cz"]
    data, metadata = (
        np.random.default_rng(0).normal(size=(2, 5, 9)),
        pd.DataFrame({"subject": [7, 8]}),
    )
    trials = Trials.from_epochs(
        mne.EpochsArray(data, info, tmin=-0.02, metadata=metadata, verbose="error")
    )
    np.testing.assert_array_equal(trials, data[:, :2])
    assert (trials.ch_names, trials.tmin, trials.subjects.tolist()) == (["C3", "C4"], -0.02, [7, 8])


def test_a_corpus_grows_by_recordings_and_pickles_without_its_samples(tmp_path):
    recording = Trials(np.random.default_rng(0).normal(size=(20, 4, 500)), subjects="a")
    for _ in range(2):
        recording.append_to(tmp_path, dtype="float16")
    with pytest.raises(ValueError, match="microvolts"):
        recording.with_data(np.asarray(recording) * 1e-7).append_to(tmp_path, dtype="float16")
    corpus = Trials.open(tmp_path)
    assert len(pickle.dumps(corpus)) < 5000
    np.testing.assert_allclose(corpus[20:], recording, atol=0.002)


def test_a_corpus_that_claims_an_absurd_size_or_lost_a_block_is_refused(tmp_path):
    for _ in range(2):
        numbered(0, 2).append_to(tmp_path)
    path = tmp_path / "block-000000.json"
    description = json.loads(path.read_text())
    description["layout"]["n_times"] = 10**15
    path.write_text(json.dumps(description))
    with pytest.raises(ValueError, match="not the one described"):
        Trials.open(tmp_path)
    path.unlink()
    with pytest.raises(ValueError, match="block-000000"):
        Trials.open(tmp_path)


@pytest.mark.parametrize(
    ("data", "details", "message"),
    [
        (np.zeros((3, 8)), {}, r"X\[None\]"),
        (np.zeros((1, 2, 8), complex), {}, "real numbers"),
        (np.zeros((1, 2, 8)), {"ch_names": ["a"]}, "2 channels"),
        (np.zeros((1, 2, 8)), {"ch_names": ["a", "a"]}, "repeats"),
        (np.zeros((2, 2, 8)), {"subjects": [1]}, "one id for each"),
        (np.zeros((2, 2, 8)), {"subjects": [1, np.nan]}, "NaN"),
        (np.zeros((1, 2, 8)), {"sfreq": 0}, "positive"),
    ],
)
def test_bad_input_is_explained(data, details, message):
    with pytest.raises(ValueError, match=message):
        Trials(data, **details)
