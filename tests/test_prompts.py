from sklas import prompts


def test_frequencies_become_sorted_labels_and_sentences():
    labels, texts = prompts.from_frequencies([8, 10.25, 8.200000001, 8])
    assert labels.tolist() == ["8.0 Hz", "10.25 Hz", "8.2 Hz", "8.0 Hz"]
    assert list(texts) == ["10.25 Hz", "8.0 Hz", "8.2 Hz"]
    assert texts["8.2 Hz"] == "A neural SSVEP signal at 8.2 Hz."


def test_phases_tell_classes_of_one_frequency_apart():
    labels, texts = prompts.from_frequencies([10, 10], [0, 180], prompts.SSVEP)
    assert labels.tolist() == ["10.0 Hz 0 deg", "10.0 Hz 180 deg"]
    assert texts[labels[1]][1] == "A 10.0-Hz SSVEP, with phase 180 degrees."


def test_shuffling_leaves_no_chosen_class_its_own_sentence():
    true = prompts.fill("abcde", prompts.SPEECH_HELD_OUT[0])
    mixed = prompts.shuffled(true, among="abcd", random_state=0)
    assert [mixed[label] == true[label] for label in true] == [False] * 4 + [True]
    assert sorted(mixed.values()) == sorted(true.values())
