"""Contributions of elements, from a study of a folder of slides and from one of a table."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from study import notebook
from tests.e2e.commands import run
from tests.study.studies import train_study
from tests.trainables.readers.cohorts import PLANTED, SAVERS, WIDTH, cohort, coordinates, save
from trainables import batch
from trainables.errors import InputError, InputWarning
from trainables.learners import BASELINES, LEARNERS
from trainables.learners.network import permutation

EARLY = ("elman", "williams_zipser", "lstm97")  # They need hundreds of epochs.
MODELS = [name for name in LEARNERS if name not in (*BASELINES, *EARLY)]
SLIDES, LABELS = cohort(12, seed=1, prefix="N")
pytestmark = pytest.mark.filterwarnings("ignore:.*values of .* match")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    home = tmp_path_factory.mktemp("explain")
    task = {"task": "table", "folds": 1, "attributes": ["age"], **save(home, *cohort(150))}
    space = {"hidden_size": [16], "learning_rate": [0.01], "batch_size": [16], "trees": [30], "mc_samples": [1]}
    settings = {"trials": 1, "seeds": 1, "inner_folds": 1, "epochs": 10, "space": space | {"truncate_k": "all"}}
    return train_study(home / "out", tasks=[task], models=MODELS, **settings).record.root


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    task = save(tmp_path_factory.mktemp("new"), SLIDES, LABELS)
    return task["path"], task["targets"]


@pytest.mark.parametrize("name", MODELS)
def test_planted_rows_come_first_and_a_contribution_moves_with_its_row(name, study, new, tmp_path):
    model = notebook.load_model(study, model=name)
    found = model.explain(*new)
    sick = found[found.case_id.isin(LABELS.case_id[LABELS.sick == "yes"])]
    assert (
        roc_auc_score(sick.row < PLANTED, sick.contribution) >= 0.95
        and sick.contribution[sick.row < PLANTED].mean() > 0
    )
    backwards = save(tmp_path, SLIDES, LABELS, "npy in other orders")
    moved = model.explain(backwards["path"], backwards["targets"]).sort_values(["file", "row"], ascending=[True, False])
    assert moved.contribution.tolist() == found.contribution.tolist()
    assert model.predict(backwards["path"], backwards["targets"]).equals(model.predict(*new))


def test_a_contribution_is_the_log_odds_of_the_element_alone_less_a_constant(study, new):
    model, name = notebook.load_model(study, model="mi_cnn"), "N-1.v0"
    found = model.explain(*new).query("file == @name")
    age, rows = LABELS.age[LABELS.case_id == "N-1"].item(), range(len(SLIDES[name]))
    alone = pd.DataFrame({"case_id": rows, "slide_id": 0, "age": age, "features": SLIDES[name].tolist()})
    assert np.ptp(found.contribution.to_numpy() - logit(model.predict(alone).probability_yes)) < 1e-3


def test_an_attribute_does_not_colour_all_elements_and_a_slide_needs_no_labels_without_one(tmp_path):
    slides, labels = cohort(60)
    task = {
        "task": "table",
        "folds": 1,
        **save(tmp_path, slides, labels.assign(sick=labels.age, size=labels.age + 0.1)),
    }
    tasks = [task | {"name": "with", "attributes": "size", "types": {"size": "number"}}, task | {"name": "without"}]
    train_study(tmp_path / "out", tasks=tasks, models=["pooled_linear"], trials=1, seeds=1)
    found = notebook.load_model(tmp_path / "out", "with").explain(task["path"], task["targets"])
    ages = found.case_id.map(labels.groupby("case_id").age.first())
    assert abs(found.contribution.corr(ages)) < 0.3
    with pytest.warns(InputWarning, match="each file is an example"):
        assert (
            notebook.load_model(tmp_path / "out", "without").predict(task["path"] / "P-1.v0.h5").file.item() == "P-1.v0"
        )


@pytest.mark.parametrize("name", ["mi_cnn", "deepsets", "set_transformer", "symmetric"])
def test_a_bag_that_is_read_in_parts_gets_the_same_prediction(name, study, new, monkeypatch):
    model = notebook.load_model(study, model=name)
    whole = model.predict(*new)
    monkeypatch.setattr(permutation, "MOST_STORED_VALUES", 3 * WIDTH)
    monkeypatch.setattr(batch, "PART_VALUES", 4 * WIDTH)
    pd.testing.assert_frame_equal(model.predict(*new), whole, atol=1e-5)


def test_the_command_writes_the_elements_with_their_coordinates_and_draws_them(study, new, tmp_path):
    arguments = (study, new[0], "--targets", new[1], "--explain", "elements.csv", "--heat-maps", "maps")
    result = run(tmp_path, "study.predict", *arguments)
    assert result.returncode == 0, result.stderr
    found = pd.read_csv(tmp_path / "elements.csv")
    assert list(found) == ["case_id", "file", "row", "x", "y", "contribution"]
    assert found.groupby("file").size().to_dict() == {name: len(rows) for name, rows in SLIDES.items()}
    assert (found[["x", "y"]] == coordinates(20)[found.row]).all(axis=None)
    assert {path.stem for path in (tmp_path / "maps").iterdir()} == set(LABELS.case_id)
    reds = {name: imread(tmp_path / f"maps/{name}.png")[:, :700] @ [1, -1, -1, 0] > 0.2 for name in ("N-1", "N-2")}
    assert reds["N-1"][:450].sum() > 10_000 > reds["N-2"].sum()  # The planted rows lie at the top.


def test_new_files_of_another_kind_are_refused_or_named(study, new, tmp_path):
    model = notebook.load_model(study)
    with pytest.raises(InputError, match="the model takes arrays of 6 features"):
        model.predict(new[1])
    task = save(tmp_path, SLIDES, LABELS, "npy")
    SAVERS["npy"](task["path"] / "N-1.v0", np.ones((3, 9)))
    with pytest.warns(InputWarning, match=r"has 9 features, where the model takes 6: N-1\.v0\.npy"):
        elements = model.explain(task["path"], task["targets"])
    with pytest.raises(InputError, match="needs coordinates"):
        notebook.heat_maps(elements, tmp_path / "maps")


def test_the_rows_of_a_table_are_counted_as_pandas_counts_them_and_several_targets_are_told_apart(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(1500, 4)), columns=["u", "v", "x", "y"]).assign(
        bag=rng.integers(150, size=1500)
    )
    labels = rows.groupby("bag")[["u", "v"]].mean().set_axis(["a", "b"], axis=1)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    labels.assign(b=-100 * labels.b).to_csv(tmp_path / "labels.csv")
    task = {"task": "table", "path": tmp_path / "rows.csv", "targets": tmp_path / "labels.csv", "example": "bag"}
    task |= {"target": ["a", "b"], "coordinates": ["x", "y"], "folds": 1}
    train_study(tmp_path / "out", tasks=[task], models=["pooled_linear"], trials=1, seeds=1)

    rows = (0.3 * rows[:40]).assign(bag=["=1+1", None, "7", "7"] * 10)
    lines = rows.to_csv(index=False).splitlines()
    (tmp_path / "new.csv").write_text("\n".join(["A title", *lines[:9], "", *lines[9:]]))
    assert run(tmp_path, "study.predict", "out", "new.csv", "--explain", "e.csv").returncode == 0
    found = pd.read_csv(tmp_path / "e.csv").join(rows, on="row", rsuffix="_given")
    assert set(found.bag) == {"'=1+1", "7"} and len(found) == 60 and np.allclose(found.x, found.x_given)
    a, b = (found[found.target_name == name] for name in "ab")
    assert a.contribution.corr(a.u) > 0.9 and b.contribution.corr(b.v) < -0.9


def test_of_three_classes_the_predicted_one_is_explained_also_where_it_is_not_the_likeliest(tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 300, p=[0.6, 0.3, 0.1]).repeat(2)
    rows = pd.DataFrame({"bag": np.arange(600) // 2, "u": rng.normal(labels, 1.5), "y": np.array([*"abc"])[labels]})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    task = {"task": "table", "path": tmp_path / "rows.csv", "example": "bag", "target": "y", "folds": 1}
    train_study(tmp_path / "out", tasks=[task], models=["pooled_linear"], trials=1, seeds=1)
    model = notebook.load_model(tmp_path / "out")
    said = model.predict(rows).query("prediction == 'c' and probability_c < probability_a")
    alone = model.predict(rows.assign(bag=rows.index))
    rest = (model.explain(rows).contribution - logit(alone.probability_c))[rows.bag.isin(said.bag)]
    assert len(said) > 3 and np.ptp(rest) < 1e-3
