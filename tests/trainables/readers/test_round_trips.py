"""What is read is what was written, for random tables with awkward values, in every format and spelling."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from study import notebook
from tests.helpers import slow_except
from tests.study.studies import train_study
from tests.trainables.readers.orders import load, write
from trainables.errors import InputError

NAMES = ["007", "7", "7.0", "3.1", "3.10", "Total", "NA", "1e5", "12345678901234567890", "2021-03-04", 'a"b', "a,b"]
NAMES += ["c;d", "#1", "-", "sum", "0", "00", "true", "é"]
KINDS = ["total", "subtotal", "sum", '12" ruler', '"best" mug', "a, b; c", "two\nlines", "T", "F", "N", "3.1", "3.10"]
LABELS = [["T", "F", "N"], ["3.1", "3.10", "3.2"], ["01", "1"], ["total", "partial"], ['"a"', "a"], ["1.0", "0.0"]]
SEPARATED = {
    "semicolons": {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"},
    "bars, all quoted": {"sep": "|", "quoting": 1, "date_format": "%d %b %Y"},
    "UTF-16": {"sep": "\t", "encoding": "utf-16", "lineterminator": "\r\n"},
}
FORMS = [".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", *SEPARATED, "nested", "mixed types", "partitioned"]


def table(seed):
    rng = np.random.default_rng(seed)
    labels, owners = LABELS[seed % len(LABELS)], rng.permutation(np.arange(100) % len(NAMES))
    prices = rng.integers(-5000, 5000, 100) / 1000
    return pd.DataFrame(
        {
            "customer": np.array(NAMES)[owners],
            "invoice": rng.choice(["1", "01", "Total"], 100),
            "price": np.where(rng.random(100) < 0.2, np.nan, prices),
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(300, size=100), "D"),
            "kind": rng.choice(KINDS, 100),
            "churned": np.array(labels)[owners % len(labels)],
        }
    )


def saved(frame, form, folder):
    """The path, and the options that this form needs."""
    if form in SEPARATED:
        frame.to_csv(folder / "a.csv", index=False, **SEPARATED[form])
        return folder / "a.csv", {}
    if form == "partitioned":
        frame.to_parquet(folder / "parts", partition_cols=["invoice"], index=False)
        return folder / "parts", {}
    if form == "mixed types":
        return write(frame.assign(price=[str(frame.price[0]), *frame.price[1:]]), folder / "a.jsonl"), {}
    if form != "nested":
        return write(frame, folder / f"a{form}"), {}

    def lines(rows):
        return {"lines": json.loads(rows[["price", "day", "kind"]].to_json(orient="records", date_format="iso"))}

    records = [
        {"customer": name, "churned": label, "invoices": [lines(part) for _, part in rows.groupby("invoice")]}
        for (name, label), rows in frame.groupby(["customer", "churned"])
    ]
    (folder / "a.json").write_text(json.dumps(records))
    return folder / "a.json", {"member": "invoices", "element": "lines"}


def as_written(frame):
    def elements(rows):
        days = (rows.day - pd.Timestamp(0)).dt.days
        return sorted(zip(rows.price.fillna(99), days, rows.kind, strict=True))

    return {
        name: (rows.churned.iloc[0], sorted(elements(part) for _, part in rows.groupby("invoice")))
        for name, rows in frame.groupby("customer")
    }


def as_read(data):
    sets, columns = data.sets, {name.rpartition(".")[2]: place for name, place in data.schema.real_columns().items()}
    (kinds,) = (field.categories for field in data.schema.fields if field.categories)
    prices, days = np.nan_to_num(sets.reals[:, columns["price"]], nan=99), sets.reals[:, columns["day"]]
    rows = list(zip(prices, days, np.array(kinds)[sets.tokens[:, 0]], strict=True))
    members = [sorted(rows[start:][:size]) for start, size in zip(sets.member_offsets, sets.sizes, strict=False)]
    return {
        name: (data.classes[int(target)], sorted(members[start:][:count]))
        for name, target, start, count in zip(data.names, data.targets, sets.example_offsets, sets.counts, strict=False)
    }


@pytest.mark.parametrize("form", slow_except(FORMS, ".csv", ".parquet", "semicolons", "nested"))
@settings(max_examples=12)
@given(seed=st.integers(0, 10**6))
def test_what_is_read_is_what_was_written(tmp_path_factory, form, seed):
    frame = table(seed)
    path, options = saved(frame, form, tmp_path_factory.mktemp("table"))
    assert as_read(load(path, predict="class", folds=1, **options)) == as_written(frame)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    home = tmp_path_factory.mktemp("study")
    task = {"task": "table", "path": write(table(0), home / "a.csv"), "example": "customer", "member": "invoice"}
    tasks = [task | {"target": "churned", "folds": 1}]
    train_study(home / "out", tasks=tasks, models=["hats"], trials=1, epochs=3, seeds=1)
    return notebook.load_model(home / "out")


@pytest.mark.filterwarnings("ignore::trainables.errors.InputWarning")
@pytest.mark.parametrize("form", slow_except([form for form in FORMS if form != "nested"], ".csv", ".xlsx"))
@settings(max_examples=6)
@given(seed=st.integers(0, 10**6), name=st.sampled_from(NAMES))
def test_an_examples_prediction_is_the_same_alone_as_among_others(tmp_path_factory, model, form, seed, name):
    frame = table(seed).drop(columns="churned")
    expected = model.predict(frame).set_index("customer")
    assert sorted(expected.index) == sorted(NAMES) and set(expected.prediction) <= set(LABELS[0])
    for rows in (frame, frame[frame.customer == name].reset_index(drop=True)):
        try:
            said = model.predict(saved(rows, form, tmp_path_factory.mktemp("new"))[0]).set_index("customer")
        except InputError as error:  # 1,234 between semicolons, after a study whose file had decimal points
            assert form == "semicolons" and "set decimal" in str(error)
        else:
            pd.testing.assert_frame_equal(said, expected.loc[said.index], atol=1e-5)
            assert set(said.index) == set(rows.customer)
