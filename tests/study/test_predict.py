"""Exported models, through the command and the Python interface."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from study import notebook
from study.config.plan import Pair
from study.outputs import export
from tests.study.studies import summary_of, train_study
from trainables.errors import InputError, InputWarning

rng = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "customer": rng.permutation(np.arange(900) % 120),
        "invoice": rng.integers(3, size=900),
        "price": rng.normal(size=900).round(3),
        "kind": rng.choice(["tea", "jam", "ink"], 900),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(300, size=900), "D"),
    }
)
MEANS = ROWS.groupby("customer").price.transform("mean")
ROWS.loc[::17, "price"] = np.nan


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    home = tmp_path_factory.mktemp("predict")
    ROWS.assign(y=np.where(MEANS > 0, "=up", "down")).to_csv(home / "classes.csv", index=False)
    ROWS.assign(y=100 * MEANS).to_csv(home / "number.csv", index=False)
    task = {"task": "table", "example": "customer", "member": "invoice", "target": "y"}
    tasks = [
        task | {"name": name, "path": home / f"{name}.csv", "folds": n} for name, n in (("classes", 2), ("number", 1))
    ]
    space = {"hidden_size": [8], "truncate_k": [3], "mc_samples": [3], "batch_size": [16]}
    models = ["hats", {"model": "deepsets", "space": {"truncate_k": "all"}}]
    return train_study(home / "out", tasks=tasks, models=models, trials=1, space=space)


def test_an_exported_model_gives_the_test_predictions_of_its_run(study):
    found = summary_of(study.record, Pair("number", "deepsets"))
    best = min(found.runs, key=lambda run: run.outcome.kept_score)
    said = notebook.load_model(study.record.root, "number", "deepsets").predict(ROWS).set_index("customer")
    tested = np.array(sorted(set(ROWS.customer), key=str))[study.plan.datasets["number"].test]
    np.testing.assert_allclose(said.prediction[tested], study.record.arrays(best)["predictions"][:, 0], atol=1e-3)
    assert (said.permutation_std == 0).all()
    targets = study.plan.datasets["number"].targets[study.plan.datasets["number"].test]
    header = notebook.load_model(study.record.root, "number", "deepsets").header
    assert header.test_score == pytest.approx(np.abs(said.prediction[tested] - targets).mean(), rel=1e-4)


@pytest.mark.parametrize("task", ["classes", "number"])
@settings(max_examples=8)
@given(seed=st.integers(0, 1000))
def test_an_answer_depends_on_the_set_alone(study, task, seed):
    model, rng = notebook.load_model(study.record.root, task, "hats"), np.random.default_rng(seed)
    whole, names = model.predict(ROWS), rng.permutation(["a", "b", "c"])
    kept = rng.choice(120, rng.integers(1, 60), replace=False)
    other = ROWS[ROWS.customer.isin(kept)].sample(frac=1, random_state=seed)[rng.permutation(ROWS.columns)]
    found = model.predict(other.assign(invoice=names[other.invoice]).rename(columns=str.upper))
    found.columns = whole.columns
    expected = whole[whole.customer.isin(kept)].reset_index(drop=True)
    pd.testing.assert_frame_equal(found.astype({"customer": int}), expected, atol=1e-4, rtol=1e-4)
    assert whole.permutation_std.max() > 0


def test_unseen_categories_and_larger_sets_work_and_a_missing_column_is_named(study):
    model = notebook.load_model(study.record.root, "classes")
    with pytest.warns(InputWarning, match='900 rows have a value of "kind" that the study never saw'):
        said = model.predict(ROWS.assign(customer=1, invoice=ROWS.index % 50, kind="new"))
    assert said.filter(like="probability").sum(axis=1).tolist() == [pytest.approx(1)]
    with pytest.raises(InputError, match='column "price"'):
        model.predict(ROWS.drop(columns="price"))


def predict(study, *arguments):
    command = [sys.executable, "-X", "importtime", "-m", "study.predict", "out", *arguments]
    return subprocess.run(command, cwd=study.record.root.parent, capture_output=True, text=True)


def test_the_command_needs_no_platform_and_agrees_with_python(study):
    result, root = predict(study, "classes.csv", "--task", "classes", "--out", "p.csv"), study.record.root
    assert result.returncode == 0
    assert not {"ray", "optuna", "mlflow"} & {line.split()[-1] for line in result.stderr.splitlines()}
    expected = notebook.load_model(root, "classes").predict(ROWS).replace("=up", "'=up")
    pd.testing.assert_frame_equal(pd.read_csv(root.parent / "p.csv"), expected)
    (best,) = notebook.results(root).summary.query("task == 'classes' and recommended").itertuples()
    assert f"120 predictions by {best.model}" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["number.csv"], "several tasks; name one with --task"),
        (["number.csv", "--task", "number", "--model", "hat"], 'did you mean "hats"'),
        (["number.csv", "--task", "number", "--out", "number.csv"], "is a folder or an input"),
        (["none.csv", "--task", "number"], "no file at none.csv"),
    ],
)
def test_a_mistake_in_the_command_is_named(study, arguments, message):
    result = predict(study, *arguments)
    assert result.returncode == 2 and message in result.stderr.splitlines()[-1]


def test_the_output_keeps_its_link_and_its_permissions_and_unused_columns_are_named(study, tmp_path):
    (tmp_path / "real.csv").touch(0o640)
    (tmp_path / "link.csv").symlink_to("real.csv")
    result = predict(study, "number.csv", "--task", "number", "--out", tmp_path / "link.csv")
    assert (tmp_path / "link.csv").is_symlink() and (tmp_path / "real.csv").stat().st_mode & 0o777 == 0o640
    assert len(pd.read_csv(tmp_path / "real.csv")) == 120 and "does not use: y\n" in result.stdout


def test_a_model_file_holds_no_pickle_and_a_damaged_one_is_refused(study, tmp_path):
    path = export.find(study.record.root, "number")
    with np.load(path, allow_pickle=False) as stored:
        assert all(stored[name].dtype.kind in "fiu" for name in stored)
    (tmp_path / "cut.npz").write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match="damaged"):
        notebook.load_model(tmp_path / "cut.npz")
