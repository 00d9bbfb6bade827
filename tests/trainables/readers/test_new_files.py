"""A file to predict for may be too small to show how it is written. The study's file then tells."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.trainables.readers.orders import load
from trainables.data.schema import Dialect
from trainables.errors import InputError
from trainables.readers import encoding, sources


@pytest.fixture
def read(tmp_path):
    def read(studied, new, name="new.tsv", **dialect):
        """The first input of the first element of `new`, after a study whose column x held `studied`."""
        rows = "".join(f"{i % 20}\t{studied[i // 20 % len(studied)]}\t{i % 2}\n" for i in range(80))
        schema = load(tmp_path / "study.tsv", f"customer\tx\tchurned\n{rows}", member=None).schema
        if isinstance(new, str):
            (tmp_path / name).write_text(new)
        sets, notes = encoded(tmp_path / name if isinstance(new, str) else new, schema, **dialect)
        return np.hstack([sets.reals, sets.tokens])[0, 0], notes

    return read


def encoded(source, schema, **dialect):
    cells = sources.read_examples(source, None, schema.layout, Dialect(**dialect))[0]
    return encoding.encode(cells, encoding.Grouping.of(cells, schema.layout), schema)[::2]


def day(text):
    return (np.datetime64(text) - np.datetime64(0, "D")).astype(float)


@pytest.mark.parametrize(
    ("studied", "new", "value"),
    [
        (["8.500", "700,50"], "8.500", 8500),
        (["8.500", "700.50"], "8.500", 8.5),
        (["8.500", "700,50"], "8.5", 8.5),
        (["20%", "35%"], "0.3", 0.3),
        (["$5", "$9"], "7", 7),
        (["25/03/2021", "01/02/2021"], "01/02/2021", day("2021-02-01")),
        (["03/25/1951", "01/02/2021"], "01/02/65", day("1965-01-02")),
        (["2021-03-25", "9999-12-31"], "9999-12-31", day("9999-12-31")),
        (["01999", "02134"], "2134", 1),
        (["01999", "02134"], "2134.0", 1),
    ],
)
def test_one_row_is_read_as_the_studys_file_was(read, studied, new, value):
    assert read(studied, f"customer\tx\na\t{new}\n") == (value, [])


def test_a_stored_number_is_never_read_by_the_studys_notation(read):
    german = ["8.500", "700,50"]
    assert read(german, pd.DataFrame({"customer": [1], "x": [8.125]}))[0] == 8.125
    assert read(german, '{"customer": 1, "x": 8.125}', "new.json")[0] == 8.125
    assert read(german, pd.DataFrame({"customer": [1], "x": ["8.125"]}))[0] == 8125


@pytest.mark.parametrize(
    ("studied", "new", "message"),
    [
        (["8.500", "700,50"], "8.500\t2.1", "set decimal"),
        (["8.5", "9"], "1.234\t\nb\t2,5\t", "set decimal"),
        (["25/03/2021", "01/02/2021"], "01/02/2021\t\nb\t03/25/2021\t", "set dayfirst"),
        (["5 kg", "9 kg"], "11 lb\t", 'another unit than the study\'s, "kg"'),
        (["20%", "35%"], "20\t", "another unit"),
    ],
)
def test_a_row_that_contradicts_the_studys_file_is_refused(read, studied, new, message):
    with pytest.raises(InputError, match=message):
        read(studied, f"customer\tx\tother\na\t{new}\n")


def test_values_unlike_any_in_the_study_are_noted(read):
    assert read(["5", "9"], "customer\tx\na\t5000\nb\t\n")[1] == [
        '1 row has a value of "x" far outside the study\'s, 5 to 9',
        '1 row has no value of "x", which the study always had; they get its mean',
    ]


def test_far_dates_are_noted_as_far_numbers_are(read):
    assert read(["2021-01-01", "2021-12-31"], "customer\tx\na\t1900-01-01\nb\t9999-12-31\nc\t2022-03-01\n")[1] == [
        '2 rows have a value of "x" far outside the study\'s, 2021-01-01 to 2021-12-31'
    ]


def test_one_record_one_file_or_a_headless_frame_reads_as_it_did_in_the_study(tmp_path):
    records = [{"y": i % 2, "items": [{"v": i * 7 % 11} | ({"extra": i % 3} if i else {})]} for i in range(20)]
    data = load(tmp_path / "a.json", json.dumps(records), example=None, member="items", target="y")
    (tmp_path / "one.json").write_text(json.dumps(records[0]))
    np.testing.assert_array_equal(encoded(tmp_path / "one.json", data.schema)[0].reals, data.sets.reals[:1])

    for i in range(20):
        (tmp_path / f"bags/{i % 2}").mkdir(parents=True, exist_ok=True)
        (tmp_path / f"bags/{i % 2}/{i}.csv").write_text(f"u,v\n{i % 3}.5,1\n4,{i % 5}\n")
    data = load(tmp_path / "bags", example=None, member=None, target="folder")
    np.testing.assert_array_equal(encoded(tmp_path / "bags/0/0.csv", data.schema)[0].reals, data.sets.reals[:2])
    frame = pd.read_csv(tmp_path / "bags/0/0.csv")
    np.testing.assert_array_equal(encoded(frame, data.schema)[0].reals, data.sets.reals[:2])
    assert encoded(frame, data.schema)[0].sizes.tolist() == [2]
    assert encoded(frame.assign(file=["a", "b"]), data.schema)[0].sizes.tolist() == [1, 1]

    rows = "0,0.5,,,\n" + "".join(f"{i},{i % 3}.5,{i % 7},{i % 5},{i % 2}\n" for i in range(20))
    data = load(tmp_path / "a.csv", rows, header=False, example=1, member=None, target=5)
    assert len(data.sets.reals) == 21
    np.testing.assert_array_equal(
        encoded(pd.read_csv(tmp_path / "a.csv", header=None), data.schema)[0].reals, data.sets.reals
    )
