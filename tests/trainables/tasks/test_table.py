import numpy as np
import pandas as pd
import pytest

from trainables.errors import InputError
from trainables.tasks.table import Table

ROWS = [f"c{c},i{i % 2},{c}.5,{i},{c % 2},text" for i in range(3) for c in range(20)]
CLEAN = "\n".join(["customer,invoice,price,count,churned,note", *ROWS, ""])


@pytest.fixture
def load(tmp_path):
    def load(text=CLEAN, **options):
        path = tmp_path / "orders.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        options = {"example": "customer", "member": "invoice", "target": "churned", "ignore": ("note",)} | options
        return Table(path, **options).load(np.random.default_rng(0))

    return load


def test_rows_are_grouped_as_pandas_groups_them(load, tmp_path):
    data, frame = load(), pd.read_csv(tmp_path / "orders.csv")
    groups = [group[["price", "count"]].to_numpy().tolist() for _, group in frame.groupby(["customer", "invoice"])]
    assert [part.tolist() for part in np.split(data.sets.reals, data.sets.member_offsets[1:-1])] == groups
    assert data.sets.counts.tolist() == [2] * 20
    assert data.targets.tolist() == frame.groupby("customer").churned.first().tolist()
    assert (data.kind, data.metric, data.classes) == ("classes", "accuracy", ("0", "1"))


def test_without_a_member_column_an_example_is_one_set(load):
    sets = load(member=None, ignore=("note", "invoice")).sets
    assert (sets.counts.tolist(), sets.sizes.tolist()) == ([1] * 20, [3] * 20)


def test_splits_are_disjoint_and_stratified(load):
    data = load()
    assert sorted([*data.train, *data.validation, *data.test]) == list(range(20))
    assert [data.targets[split].mean() for split in (data.train, data.validation, data.test)] == [0.5] * 3


def test_a_target_with_many_values_is_a_number_unless_classes_are_asked_for(load):
    assert (load(target="price").kind, load(target="price").metric) == ("real", "mae")
    assert len(load(target="price", predict="class").classes) == 20
    assert load(predict="number").kind == "integer"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n\n"),
        "\n\n" + CLEAN,
        CLEAN.replace("\n", ",\n") + ",,,,,,\n",
        CLEAN.replace(",1,text", ",1.0,text", 3),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_data(load, text):
    assert load(text).fingerprint() == load().fingerprint()


def test_identifiers_stay_text(load):
    assert len(load(CLEAN.replace("c7,", "007,").replace("c8,", "7,").replace("c9,", "NA,")).targets) == 20


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN + "c1,i0,1,1,0,x", {}, r'example c1 has two values of "churned" \(1 in row 3, 0 in row 62\)'),
        (CLEAN + "c1,i0,inf,1,1,x", {}, 'row 62, column "price": "inf" is not a usable number'),
        (CLEAN + "\nc1,i0,,1,1,x", {}, 'row 63 has no value of "price"'),
        (CLEAN + "c1,i0,1,1,1,x,y", {}, "Expected 6 fields in line 62, saw 7"),
        (CLEAN, {"ignore": ()}, 'row 2, column "note": "text" is not a usable number'),
        (CLEAN, {"target": "Churn"}, 'unknown column "Churn"; did you mean "churned"'),
        (CLEAN, {"target": "note", "ignore": ()}, "nothing to learn"),
        (CLEAN, {"example": "count"}, "makes 3 examples"),
        (CLEAN.replace("count", "price"), {}, 'two columns are named "price"'),
        (CLEAN.replace(",", ";"), {}, "separated by commas"),
        (CLEAN.encode("utf-16"), {}, "not UTF-8"),
        (CLEAN.splitlines()[0], {}, "no rows of data"),
        ("", {}, "not a table"),
    ],
    ids=range(13),
)
def test_a_bad_file_is_refused_with_the_cause(load, text, options, message):
    with pytest.raises(InputError, match=f"orders.csv: .*{message}"):
        load(text, **options)
