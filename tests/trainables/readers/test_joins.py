"""The `targets` file: how its keys match, and the columns that only it has."""

import numpy as np
import pandas as pd
import pytest

from study import notebook
from tests.study.studies import train_study
from trainables.errors import InputError
from trainables.tasks.table import Table

SLIDES = [f"S-{i}.v2" for i in range(36)]
LABELS = pd.DataFrame({"slide": SLIDES, "patient": [f"{i // 2:03}" for i in range(36)], "sex": ["f", "m", "m"] * 12})
LABELS = LABELS.assign(y=LABELS.index // 2 % 2, age=40.5 + LABELS.index // 2 * 7 % 9, site=LABELS.index // 4, later=0)
PATIENTS = {"file": "slide", "example": "patient", "member": "slide", "target": "y"}


@pytest.fixture
def bags(tmp_path):
    (tmp_path / "bags").mkdir()
    for i, slide in enumerate(SLIDES):
        (tmp_path / f"bags/{slide}.csv").write_text("x\n" + f"{i * 11 % 17}.5\n" * (1 + i % 3))
    return tmp_path / "bags"


def load(data, labels=LABELS, **options):
    labels.to_csv(data.parent / "labels.csv", index=False)
    return Table(path=data, targets=data.parent / "labels.csv", **options).load(np.random.default_rng(0))


def test_example_member_group_folds_and_attributes_may_come_from_the_targets_file(bags):
    data = load(bags, LABELS.assign(fold=LABELS.site % 3), **PATIENTS, group="site", folds="fold", attributes="age")
    by_patient = LABELS.groupby("patient").first()
    assert data.names.tolist() == by_patient.index.tolist() and data.targets.tolist() == by_patient.y.tolist()
    assert data.sets.counts.tolist() == [2] * 18 and data.groups.tolist() == by_patient.site.astype(str).tolist()
    assert [field.name for field in data.schema.fields] == ["x", "age"] and len(data.folds) == 3
    assert data.sets.reals[:, 1].tolist() == by_patient.age.repeat(data.sets.elements()).tolist()
    assert "left out of labels.csv, since attributes does not name it: sex, later" in data.notes


def test_a_group_may_be_an_attribute_too(bags):
    data = load(bags, **PATIENTS, group="site", attributes=["site"], types={"site": "number"}, folds=1)
    assert [field.name for field in data.schema.fields] == ["x", "site"]


def test_one_file_joins_on_its_member_where_only_the_targets_file_knows_the_example(bags):
    rows = pd.concat(pd.read_csv(bags / f"{slide}.csv").assign(slide=slide) for slide in SLIDES)
    rows.to_csv(bags.parent / "rows.csv", index=False)
    whole = load(bags.parent / "rows.csv", example="patient", member="slide", target="y")
    assert whole.fingerprint() == load(bags, **PATIENTS).fingerprint()


@pytest.mark.parametrize("spell", [str.lower, "{}.svs".format, "{}.CSV".format], ids=["case", "svs", "csv"])
def test_keys_that_differ_only_in_spelling_match_with_a_note(bags, spell):
    data = load(bags, LABELS.assign(slide=LABELS.slide.map(spell)), file="slide", target="y")
    assert data.fingerprint() == load(bags, file="slide", target="y").fingerprint()
    assert data.names.tolist() == sorted(SLIDES)
    assert any(f'36 of them differ in spelling, such as "S-0.v2" and "{spell(SLIDES[0])}"' in n for n in data.notes)


def test_a_join_names_what_it_left_out_on_each_side(bags):
    (bags / "S-1.v2.csv").write_text("x\n")
    data = load(bags, LABELS.drop(index=5), file="slide", target="y")
    assert len(data.targets) == 34
    assert data.notes[:3] == (
        "files left out, since they have no rows of data: S-1.v2.csv",
        '3 rows left out (first: row 2 of S-5.v2): labels.csv does not list their "file"',
        '34 of 35 values of "file" match "slide" in labels.csv; 1 only in the data: "S-5.v2"; '
        '1 only in that file: "S-1.v2"',
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        (["007", "7"], ["7"], '"id" has "007", "7", and .* has "7"'),
        (["007"], ["07", "7"], '"id" has "007", and .* has "07", "7"'),
    ],
)
def test_a_match_that_could_go_two_ways_is_refused_with_the_pair(tmp_path, ours, theirs, message):
    others = [f"n{i}" for i in range(20)]
    pd.DataFrame({"id": [*ours, *others], "x": 1.5}).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "a.csv", pd.DataFrame({"id": [*theirs, *others], "y": 1}), example="id", target="y")


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (LABELS, {"target": "y"}, "set file to the column that names the files"),
        (LABELS, PATIENTS | {"file": "sex"}, r'no "file" matches .*: it has "S-0.v2", .* there has "f", "m"'),
        (LABELS, PATIENTS | {"attributes": ["weight"]}, 'labels.csv: unknown column "weight"'),
        (LABELS, PATIENTS | {"attributes": ["Y"]}, "the target cannot be one of the attributes"),
        (
            LABELS.assign(age=["old", *LABELS.age[1:]]),
            PATIENTS | {"attributes": "age"},
            'labels.csv: column "age": "old"',
        ),
        (pd.concat([LABELS, LABELS[:1].assign(patient="x")]), PATIENTS, 'S-0.v2 has two values of "patient"'),
    ],
)
def test_a_mistake_in_a_join_is_named(bags, labels, options, message):
    with pytest.raises(InputError, match=message):
        load(bags, labels, **options)


def test_a_prediction_takes_the_same_columns_from_a_file_without_targets(bags, tmp_path):
    LABELS.to_csv(tmp_path / "labels.csv", index=False)
    task = {"task": "table", "path": bags, "targets": tmp_path / "labels.csv", "attributes": ["age"], "folds": 1}
    train_study(tmp_path / "out", tasks=[task | PATIENTS], models=["deepsets"], trials=1, epochs=2, seeds=1)
    model = notebook.load_model(tmp_path / "out")
    said = model.predict(bags, LABELS.drop(columns="y"))
    assert said.patient.tolist() == LABELS.patient.unique().tolist()
    rows = pd.concat(pd.read_csv(bags / f"{slide}.csv").assign(slide=slide) for slide in SLIDES)
    pd.testing.assert_frame_equal(model.predict(rows.merge(LABELS)), said)
    assert model.predict(bags / "S-2.v2.csv", LABELS).patient.tolist() == ["001"]
    with pytest.raises(InputError, match='the study took "patient" from its targets file'):
        model.predict(bags)
