"""What is made of a clean file: sets, targets, inputs and splits."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tests.trainables.readers.orders import FRAME, load
from trainables.data.preprocessing import UNSEEN, prepare
from trainables.errors import InputError


@pytest.fixture
def read(tmp_path):
    return lambda frame=FRAME, **options: load(tmp_path / "orders.csv", frame.to_csv(index=False), **options)


def many(examples=1200):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"customer": [f"c{i:04}" for i in range(examples)], "invoice": 1})
    return frame.assign(x=rng.normal(size=examples), churned=(rng.random(examples) < 0.2) * 1)


def test_rows_are_grouped_as_pandas_groups_them(read):
    data = read(FRAME[["customer", "invoice", "price", "churned"]])
    members = [sorted(part[:, 0]) for part in np.split(data.sets.reals, data.sets.member_offsets[1:-1])]
    found = [sorted(members[start : start + 3]) for start in data.sets.example_offsets[:-1]]
    prices = FRAME.groupby(["customer", "invoice"]).price.agg(sorted)
    assert found == [sorted(part) for _, part in prices.groupby("customer")]
    assert data.targets.tolist() == FRAME.groupby("customer").churned.first().tolist()
    assert read(member=None).sets.sizes.tolist() == [4] * 20


def test_it_says_each_columns_type_and_level_and_what_it_left_out(tmp_path):
    frame = FRAME.assign(
        age=FRAME.index % 20 % 7 + 0.5, note=[f"text {i}" for i in range(80)], line=range(80), shop="a"
    )
    frame.loc[3, "price"] = np.nan
    assert set(load(tmp_path / "a.csv", frame.to_csv(index=False) + ",i0" + "," * 9).notes) == {
        'row 82 left out: no value of "customer"',
        "number, of the example: age",
        "number, of the element: price (1% missing)",
        "date, of the element: day",
        "boolean, of the element: gift",
        "category, of the element: kind (3 values)",
        "left out, since most of its values occur in one example only, as identifiers and free text do: note",
        "left out, since it is a running number, which would give away the order of the file: line",
        "left out, since it is the same in every row: shop",
    }


@pytest.mark.parametrize("kind", ["category", "number"])
def test_a_column_that_gives_the_target_away_is_named_and_left_out_unless_asked_for(read, kind):
    frame = many(300)
    frame["leak"] = frame.churned.map({0: "open", 1: "closed"}) if kind == "category" else 50 * frame.churned + frame.x
    assert [field.name for field in read(frame).schema.fields] == ["x"]
    assert any("gives the target away" in note and note.endswith("leak") for note in read(frame).notes)
    in_one_row = pd.concat([frame, frame.assign(leak=None, x=-frame.x)])
    assert [field.name for field in read(in_one_row).schema.fields] == ["x"]
    assert len(read(frame, types={"leak": kind}).schema.fields) == 2


@pytest.mark.parametrize("examples", [10, 20, 300])
@pytest.mark.parametrize("target", ["class", "number"])
@pytest.mark.parametrize("gaps", [0, 1, 0.4])
def test_a_copy_of_the_target_is_left_out_with_gaps_and_with_few_examples(read, examples, target, gaps):
    frame = many(examples)
    frame["churned"] = np.arange(examples) % 2 if target == "class" else np.random.default_rng(1).normal(size=examples)
    frame["copy"] = frame.churned.where(frame.index >= (gaps if gaps == 1 else gaps * examples))
    assert [field.name for field in read(frame).schema.fields] == ["x"]


def test_an_index_is_a_quantity_and_a_code_is_a_category(read):
    recurring, distinct = np.arange(300) % 17 + 18, np.arange(300) * 31 + 10_000
    data = read(many(300).assign(body_mass_index=recurring, price_index=distinct, ward_code=recurring))
    types = {field.name: field.type for field in data.schema.fields}
    assert types == {"x": "number", "body_mass_index": "number", "price_index": "number", "ward_code": "category"}


def test_no_column_is_left_out_for_its_name_and_ignored_ones_are_named(read):
    frame = many(300).assign(quality_code=np.arange(300) * 7 % 499, **{f"c{i}": i for i in range(15)})
    data = read(frame, ignore=["x"])
    assert [(field.name, field.type) for field in data.schema.fields] == [("quality_code", "number")]
    assert "left out, since ignore names it: x" in data.notes and any(note.endswith("c13, c14") for note in data.notes)


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        (["T", "F", "N"], {}, ("F", "N", "T")),
        (["1.5", "1.50", "2"], {"predict": "class"}, ("1.5", "1.50", "2")),
        (["01", "02"], {}, ("01", "02")),
        (["1.0", "0.0"], {}, ("0.0", "1.0")),
        (["Yes", "Yes", "y", "NO"], {}, ("NO", "Yes")),
    ],
)
def test_classes_are_as_they_were_written(read, labels, options, classes):
    assert read(many(60).assign(churned=np.resize(labels, 60)), **options).classes == classes


def test_three_letters_that_look_like_truth_values_are_three_categories(read):
    assert read(many(60).assign(x=["T", "F", "N"] * 20)).schema.fields[0].categories == ("F", "N", "T")


@pytest.mark.parametrize("share", [0.02, 0.3, 0.8])
@pytest.mark.parametrize("stand_in", ["9999-12-31", "1900-01-01"])
def test_a_stand_in_date_does_not_flatten_the_real_ones(read, share, stand_in):
    days, real = np.random.default_rng(0).integers(365, size=1200), np.arange(1200) % 50 >= 50 * share
    dates = np.where(real, (np.datetime64("2021-01-01") + days).astype(str), stand_in)
    scaled = prepare(read(many().assign(x=dates))).data.sets.reals[:, 0]
    assert scaled[real].std() > 0.5 and np.corrcoef(scaled[real], days[real])[0, 1] > 0.999
    assert not scaled[real].min() <= scaled[~real][0] <= scaled[real].max()


def test_folds_come_from_a_column(read):
    frame = many(60).assign(part=[10, 9, 2] * 20, family=np.arange(60) // 2, churned=[0, 1] * 30)
    data = read(frame, folds="part")
    assert [fold.test.tolist() for fold in data.folds] == [list(range(start, 60, 3)) for start in (2, 1, 0)]
    assert all(sorted(np.concatenate(fold)) == list(range(60)) for fold in data.folds)
    assert "part" not in [field.name for field in data.schema.fields]
    with pytest.raises(InputError, match='is on both sides of "part"'):
        read(frame, folds="part", group="family")
    with pytest.raises(InputError, match='example c0000 has no value of "part"'):
        read(frame.assign(part=frame.part[1:]), folds="part")


def test_a_column_that_tells_the_target_only_as_a_whole_set_is_kept(read):
    frame = many(100).loc[np.arange(20_000) % 100]
    frame["x"] = np.random.default_rng(0).random(len(frame)) + 0.2 * frame.churned
    assert [field.name for field in read(frame).schema.fields] == ["x"]


def test_the_kind_of_target_follows_its_values_unless_an_option_says(read):
    number = FRAME.index % 20 % 4
    assert [read(FRAME.assign(churned=y)).kind for y in (number, number / 3, number.map("abcd".__getitem__))] == [
        *("integer", "real", "classes")
    ]
    assert read(FRAME.assign(churned=number), predict="class").classes == ("0", "1", "2", "3")
    assert (read().metric, read(metric="auroc").metric, read(predict="number").metric) == (
        "accuracy",
        "auroc",
        "poisson",
    )


@pytest.mark.parametrize(
    ("targets", "metric"),
    [
        (["a", "b"] * 150, "accuracy"),
        (["a"] * 285 + ["b"] * 15, "auroc"),
        (["a"] * 200 + ["b"] * 70 + ["c"] * 30, "auroc"),
        (["a"] * 298 + ["b"] * 2, "log_loss"),  # some folds would have no AUROC
        (["a"] * 200 + ["b"] * 98 + ["c"] * 2, "log_loss"),
        ([1, 2, 3, 4, 5] * 60, "mae"),
        ([0, 0, 0, 1, 3] * 60, "poisson"),
        ([0, 0, 0, 1.5, 30.2] * 60, "poisson"),
        ([0, 0, 0, -1, 3] * 60, "mse"),
        ([5, 5, 5, 4, 1] * 60, "mse"),
    ],
)
def test_the_default_metric_suits_the_targets(read, targets, metric):
    assert read(many(300).assign(churned=targets)).metric == metric


def test_poisson_refuses_negative_targets(read):
    with pytest.raises(InputError, match='poisson cannot score "churned", which holds negative numbers'):
        read(many(300).assign(churned=[0, 1, -1] * 100), metric="poisson")


@pytest.mark.parametrize("kind", ["category", "number"])
def test_each_fold_decides_without_its_test_targets_which_columns_leak(read, kind):
    frame = many(300).assign(churned=[0, 1] * 150)
    folds = read(frame).folds
    wrong = np.isin(np.arange(300), folds[2].test)  # the column tells the target, except of those that fold 2 tests
    told = np.where(wrong, 1 - frame.churned, frame.churned)
    data = read(frame.assign(leak=np.array(["open", "closed"])[told] if kind == "category" else 50 * told + frame.x))
    assert "left out in fold 2, since it gives the target away there: leak" in data.notes
    for number in range(5):
        sets = prepare(data.fold(number)).data.sets
        seen = sets.tokens[:, 0] if kind == "category" else sets.reals[:, data.schema.real_columns()["leak"]]
        assert seen.any() == (number != 2) and sets.reals[:, 0].any()


def test_large_data_has_one_stratified_split_and_small_data_is_cross_validated(read):
    data = read(many())
    assert not data.folds and sorted([*data.train, *data.validation, *data.test]) == list(range(1200))
    for part in (data.train, data.validation, data.test):
        assert data.targets[part].mean() == pytest.approx(data.targets.mean(), abs=0.005)
    folds = read(many(93)).folds
    assert len(folds) == 5 and sorted(np.concatenate([fold.test for fold in folds])) == list(range(93))
    assert all(sorted(np.concatenate(fold)) == list(range(93)) for fold in folds)


@pytest.mark.parametrize("folds", [1, 4])
def test_a_group_is_never_on_two_sides(read, folds):
    family = np.random.default_rng(1).integers(40, size=300)
    data = read(many(300).assign(family=family), group="family", folds=folds)
    for split in data.folds or [(data.train, data.validation, data.test)]:
        assert max(Counter(group for part in split for group in set(family[part])).values()) == 1


def test_a_split_comes_from_a_column(read):
    frame = many(50).assign(part=["Train"] * 40 + ["test"] * 10, family=np.arange(50) // 3)
    data = read(frame, split="part")
    assert (data.test.tolist(), len(data.train), len(data.validation)) == (list(range(40, 50)), 32, 8)
    with pytest.raises(InputError, match='is on both sides of "part"'):
        read(frame, split="part", group="family")


def test_scaling_and_vocabularies_come_from_training_examples_and_gaps_are_marked(read):
    frame = many(50).assign(part=["train"] * 30 + ["val"] * 10 + ["test"] * 10, kind=["a", "b"] * 20 + ["late"] * 10)
    frame.loc[40:, "x"] += 1000
    frame.loc[0, "x"] = np.nan
    sets = prepare(read(frame, split="part")).data.sets
    np.testing.assert_allclose(
        sets.reals[:, 0], ((frame.x - frame.x[:30].mean()) / frame.x[:30].std(ddof=0)).fillna(0), 1e-5
    )
    assert sets.reals[:, 1].tolist() == frame.x.isna().tolist()
    assert (sets.tokens[:, 0] == UNSEEN).tolist() == (frame.kind == "late").tolist()


def test_the_real_files_have_their_published_counts(study_data):
    molecules = load(
        study_data / "mutagenesis/data.json", example=None, member="atoms", element="bonds", target="mutagenic"
    )
    assert (len(molecules.targets), molecules.targets.sum(), molecules.sets.counts.sum()) == (188, 125, 4893)
    musk = load(study_data / "musk/clean1.data", header=False, example=1, member=None, target=169)
    assert (len(musk.targets), musk.sets.reals.shape) == (92, (476, 166))


@pytest.mark.parametrize("mark", ["NA", "null", "#N/A", "?"])
def test_a_missing_class_is_no_class_however_it_is_written(read, mark):
    def with_gaps(gap):
        frame = many(60)
        return read(frame.assign(churned=np.resize(["cat", "dog", "none", gap], len(frame))))

    assert with_gaps(mark).classes == ("cat", "dog", "none")
    assert with_gaps(mark).fingerprint() == with_gaps("").fingerprint()
    assert any(note.startswith("15 rows left out") for note in with_gaps(mark).notes)


def test_na_among_codes_is_asked_about_and_three_classes_have_no_correlation(read):
    with pytest.raises(InputError, match=r"row 4.*may be a class or a missing value"):
        read(many(60).assign(churned=["EU", "APAC", "NA"] * 20))
    with pytest.raises(InputError, match=r"correlation cannot score .* 3 classes"):
        read(many(60).assign(churned=["cat", "dog", "eel"] * 20), metric="correlation")


def test_every_remark_is_counted_and_a_row_of_column_numbers_is_data(tmp_path):
    rows = [f"{i},{i % 7}.5,{i % 2}" for i in range(2, 40)] + ["1,2,3"]
    rows[5:5] = ["# a remark"] * 9
    data = load(tmp_path / "a.csv", "\n".join(rows), header=False, example=1, member=None, target=3)
    assert len(data.targets) == 39
    assert "9 rows left out (first: row 6): it is a remark" in data.notes
