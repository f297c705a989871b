import mne
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from sklas import Trials
from sklas._data.montage import TEMPLATE, standard_positions
from sklas.preprocessing import BandPass, Crop, EuclideanAlignment, Resample, UnifyMontage

pytestmark = pytest.mark.filterwarnings("ignore:Only .* of the 65")


def tone(freq, sfreq=250, start=0, stop=4):
    return np.sin(2 * np.pi * freq * np.arange(start * sfreq, stop * sfreq) / sfreq)


def test_steps_chain_and_keep_what_is_known():
    data = np.broadcast_to(1e4 + tone(2) + tone(15) + tone(80), (3, 2, 1000))
    trials = Trials(data, sfreq=250, ch_names=["a", "b"], subjects=[1, 1, 2], dataset="d", tmin=-1)
    result = make_pipeline(BandPass(8, 30), Resample(100), Crop(0, 2)).fit_transform(trials)
    np.testing.assert_allclose(np.asarray(result)[2, 1], tone(15, 100, 1, 3), atol=0.01)
    assert (result.sfreq, result.tmin, result.ch_names) == (100, 0, ["a", "b"])
    assert result.groups.tolist() == ["d/1", "d/1", "d/2"]


def test_a_causal_filter_ignores_the_future_and_an_offset():
    data = np.random.default_rng(0).normal(size=(2, 2, 200))
    step = BandPass(causal=True, sfreq=100)
    np.testing.assert_allclose(
        step.transform(data + 500)[..., :50], step.transform(data[..., :50]), atol=1e-9
    )


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (BandPass(8, 60, sfreq=100), "50 Hz"),
        (BandPass(), "sampling rate"),
        (Crop(0, 3, sfreq=100), "0 to 2 s"),
        (UnifyMontage(), "ch_names"),
    ],
)
def test_bad_settings_are_explained(step, message):
    with pytest.raises(ValueError, match=message):
        step.fit_transform(np.ones((1, 1, 200)))


def test_alignment_whitens_each_subject_by_their_own_trials():
    rng = np.random.default_rng(0)
    subjects = np.tile([1, 2, 3], 20)
    data = 1e-6 * rng.normal(size=(3, 4, 4))[subjects - 1] @ rng.normal(size=(60, 4, 100))
    trials, step = Trials(data, subjects=subjects), EuclideanAlignment()
    aligned = np.asarray(step.fit(trials[subjects < 3]).transform(trials))
    for subject in (1, 2, 3):
        own = aligned[subjects == subject]
        np.testing.assert_allclose((own @ own.swapaxes(1, 2)).mean(0) / 100, np.eye(4), atol=0.02)
    np.testing.assert_allclose(step.transform(trials[0]), aligned[:1])
    with pytest.raises(ValueError, match="new subject '3'"):
        step.transform(trials[2])


def test_alignment_survives_an_average_reference():
    data = np.random.default_rng(0).normal(size=(10, 4, 100))
    aligned = np.asarray(EuclideanAlignment().fit_transform(data - data.mean(1, keepdims=True)))
    assert np.abs(aligned.sum(1)).max() < 1e-6 < 0.5 < aligned.std()


def test_unification_matches_mne_and_reads_any_spelling():
    spelled = {
        "Fc5.": "FC5",
        "EEG T3": "T7",
        "EEG Fp1-REF": "Fp1",
        "cz": "Cz",
        "CB2": "O2",
        "P4": "P4",
    }
    data = np.random.default_rng(0).normal(size=(2, 9, 20))
    names = [*spelled, "EOG left", "EEG A2-A1", "mystery"]
    with pytest.warns(UserWarning, match=r"\['mystery'\]"):
        unified = UnifyMontage().transform(Trials(data, sfreq=200, ch_names=names))
    full = np.zeros((2, 65, 20))
    full[:, [TEMPLATE.index(name) for name in spelled.values()]] = data[:, :6]
    info = mne.create_info(list(TEMPLATE), 200, "eeg").set_montage("colin27_1005")
    info["bads"] = [name for name in TEMPLATE if name not in spelled.values()]
    expected = mne.EpochsArray(full, info, verbose="error").interpolate_bads(verbose="error")
    np.testing.assert_allclose(unified, expected.get_data(), atol=0.1)
    assert (unified.ch_names, unified.sfreq) == (list(TEMPLATE), 200)


def test_unification_places_unknown_names_by_position_and_averages_neighbours():
    data = np.random.default_rng(0).normal(size=(1, 3, 50))
    places = [standard_positions()[name] + 0.003 for name in ("C3", "OZ", "IZ")]
    trials = Trials(data, sfreq=100, ch_names=["E1", "E2", "E3"], positions=places)
    unified = UnifyMontage(None).transform(trials)
    np.testing.assert_allclose(
        np.asarray(unified[:, ["C3", "Oz"]])[0], [data[0, 0], data[0, 1:].mean(0)]
    )


def test_a_fitted_step_takes_bare_arrays_to_be_like_its_trials():
    data = np.random.default_rng(0).normal(size=(2, 2, 200))
    trials = Trials(data, sfreq=100, tmin=-0.5)
    steps = make_pipeline(BandPass(), Crop(0.5, 1)).fit(trials)
    np.testing.assert_array_equal(steps.transform(data), steps.transform(trials))


def test_an_extra_channel_does_not_reach_the_alignment():
    data = np.random.default_rng(0).normal(size=(8, 3, 50)).cumsum(1)
    trials = Trials(data, ch_names=["C3", "C4", "Fz"], subjects=2)
    step = EuclideanAlignment().fit(trials[:, :2].with_subjects(1))
    np.testing.assert_allclose(step.transform(trials), step.transform(trials[:, :2]))
