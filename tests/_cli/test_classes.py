from argparse import Namespace

import pytest

from sklas._cli.classes import read_classes

LABELS = {"T1": "T1", "T2": "T2"}
PROMPTS = {"T1": ["Left, then stop."], "T2": ["Rechte Hände"]}


def from_table(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "classes.csv"
    path.write_bytes(text.encode(encoding))
    return read_classes(Namespace(class_table=path, class_options=None))


@pytest.mark.parametrize(
    "text",
    [
        'event,description\nT1,"Left, then stop."\nT2,Rechte Hände\n',
        "\ufeffEVENT;Description;\r\n;;\r\nT1;Left, then stop.;\r\n\r\n T2 ;Rechte Hände;\r\n",
        "My classes\n\nPrompt\tNotes\tEvent\nRechte\xa0Hände\tnew\tT2\nLeft, then stop.\t\tT1",
        "sep=;\rlabel;text\rT1;Left, then stop.\rT2;Rechte Hände\r",
    ],
)
def test_a_spreadsheets_table_reads_like_a_clean_one(tmp_path, text):
    classes = from_table(tmp_path, text)
    assert classes.labels == LABELS
    assert list(classes.prompts.items()) == list(PROMPTS.items())


def test_a_label_joins_events_and_sentences_and_stays_text(tmp_path):
    classes = from_table(tmp_path, "event,label,description\n01,NA,a\n02,NA,b\n03,NA,a\n4,,c\n")
    assert classes.labels == {"01": "NA", "02": "NA", "03": "NA", "4": "4"}
    assert classes.prompts == {"4": ["c"], "NA": ["a", "b"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("T1,left\nT2,right\n", "no header"),
        ("event,description\nT1,left, then stop\nT2,right\n", "line 2 has more cells"),
        ("event,description\nT1,left\nT2\n", "line 3: the description is empty"),
        ("event,description\nT1,left\nT2,LEFT\n", "line 3: 'T1' and 'T2' have the same"),
        ("event,label,description\nT1,a,left\nT1,b,right\n", "line 3: the event 'T1' is in both"),
        ('event,description\nT1,left\nT2,"right\nT3,feet\n', "never closed"),
        ("event,description\nT1,left\n", "two or more classes"),
        ("event,description\nT1,Hände\nT2,Füße\n", "CSV UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_name_and_line(tmp_path, text, message):
    with pytest.raises(ValueError, match=rf"classes\.csv: .*{message}"):
        from_table(tmp_path, text, "cp1252")
