import numpy as np
import pandas as pd
import pytest

from tests.trainables.readers.cohorts import load
from trainables.errors import InputError

rng = np.random.default_rng(0)
EXAMPLES = pd.DataFrame(
    {
        "bag": [f"b{i:03}" for i in range(100)],
        "months": np.r_[0, 0, rng.exponential(20, 98).round(1)],
        "died": np.r_[1, 0, rng.random(98) < 0.3],
        "a": np.where(rng.random(100) < 0.2, None, rng.choice(["cat", "dog", "eel"], 100)),
        "b": np.arange(100) % 10 == 0,
        "weight": rng.normal(size=100),
    }
)


@pytest.fixture
def read(tmp_path):
    def read(columns, examples=EXAMPLES, **options):
        rows = examples[["bag", *columns]].loc[examples.index.repeat(3)]
        rows.assign(x=np.random.default_rng(1).normal(size=300)).to_csv(tmp_path / "rows.csv", index=False)
        return load(path=tmp_path / "rows.csv", example="bag", **options)

    return read


def test_censored_and_event_are_two_ways_to_say_the_same_and_neither_is_an_input(read):
    data = read(["months", "died"], target="months", event="died")
    alive = EXAMPLES.assign(alive=np.where(EXAMPLES.died, "no", "Yes"))
    assert read(["months", "alive"], alive, target="months", censored="alive").fingerprint() == data.fingerprint()
    worded = EXAMPLES.assign(died=np.where(EXAMPLES.died, "Dead", "Alive"))
    assert read(["months", "died"], worded, target="months", event="died").fingerprint() == data.fingerprint()
    found = data.target.truth_columns(data.targets)
    assert (found["target"] == EXAMPLES.months).all() and (found["event"] == EXAMPLES.died).all()
    assert data.metric == "c_index" and [field.name for field in data.schema.fields] == ["x"]


def test_splits_are_stratified_by_event(read):
    data = read(["months", "died"], target="months", event="died")
    assert np.ptp([(data.targets[fold.test] > 0).sum() for fold in data.folds]) <= 1


@pytest.mark.parametrize(
    ("copied", "options"),
    [("died", {"target": "months", "event": "died"}), ("b", {"target": ("a", "b")})],
)
def test_a_copy_of_anything_to_be_predicted_is_left_out(read, copied, options):
    columns = ["months", "died"] if copied == "died" else ["a", "b"]
    data = read([*columns, "twin"], EXAMPLES.assign(twin=EXAMPLES[copied] * 3), **options)
    assert [field.name for field in data.schema.fields] == ["x"]


def test_several_targets_keep_their_gaps_and_a_rare_class_is_in_every_fold(read):
    data = read(["a", "b"], target=("a", "b"))
    assert data.parts == (("a", ("cat", "dog", "eel")), ("b", ("False", "True"))) and data.metric == "auroc"
    assert (np.isnan(data.targets[:, 0]) == EXAMPLES.a.isna()).all() and (data.targets[:, 1] == EXAMPLES.b).all()
    assert [data.targets[fold.test, 1].sum() for fold in data.folds] == [2] * 5


def test_tcgas_marks_for_a_missing_value_are_no_class(read):
    data = read(["a"], EXAMPLES.fillna({"a": "[Not Available]"}), target="a")
    assert data.classes == ("cat", "dog", "eel")


def test_a_list_of_one_target_is_that_target(read):
    assert read(["b"], target=("b",)).fingerprint() == read(["b"], target="b").fingerprint()


@pytest.mark.parametrize(
    ("examples", "options", "message"),
    [
        (EXAMPLES.assign(months=EXAMPLES.months - 1), {"event": "died"}, '"-1.0" is a time before zero'),
        (EXAMPLES.assign(died=EXAMPLES.died + 1), {"event": "died"}, "is not true or false"),
        (EXAMPLES.assign(died=0), {"event": "died"}, "no example has an event"),
        (EXAMPLES.assign(died=EXAMPLES.index < 3), {"event": "died"}, "needs an event in every split"),
        (EXAMPLES.assign(months=EXAMPLES.died + 1), {"event": "died"}, "one that another outlasts"),
        (EXAMPLES, {"event": "died", "censored": "b"}, "either censored or event"),
        (EXAMPLES.assign(b=EXAMPLES.index == 0), {"target": ("a", "b")}, 'has no two values of "b" to learn from'),
        (EXAMPLES, {"metric": "c_index"}, "name its column of censored or event"),
        (EXAMPLES, {"target": ("b", "weight")}, '"b" holds classes and "weight" numbers'),
        (EXAMPLES, {"target": ("a", "b"), "metric": "correlation"}, "correlation cannot score"),
    ],
)
def test_a_mistake_is_named(read, examples, options, message):
    with pytest.raises(InputError, match=message):
        read(["months", "died", "a", "b", "weight"], examples, **{"target": "months"} | options)
