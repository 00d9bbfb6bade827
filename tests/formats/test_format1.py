"""Study folders and exported models that format 1 wrote: they report, predict, resume and extend.

write.py made the archive. It is never made again, so that these stay what that release really wrote.
"""

import html
import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML

from study import notebook
from tests.e2e.commands import launch, mlflow_runs, on_one_core, run
from tests.e2e.reproduction import assert_reproduced

STUDIES = ["one_split", "folds", "interrupted", "hyperlink"]
UNCOUNTED = "kept no groups and no baseline predictions"
KEPT = ["task", "model", "metric", "test_mean", "test_std", "constant_baseline", "size_baseline", "accuracy", "auroc"]
KEPT += ["mae", "mse", "correlation", "permutation_variance", "flip_share", "val_score", "cost"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv("STUDY_DATA", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def go_on(home, name, *arguments):
    return launch(home, "--out", name, *arguments, study=f"{name}.yaml", env=on_one_core())


def report(home, name):
    return html.unescape((home / name / "report.html").read_text())


def assert_same(now, then, columns=None):
    columns = then.columns if columns is None else columns
    pd.testing.assert_frame_equal(now[columns], then[columns], check_dtype=False, rtol=1e-4, atol=1e-5)


def assert_same_summary(now, then):
    """Format 1 gave the winner of one fold, and today's summary gives every fold's in turn."""
    assert_same(now, then, KEPT)
    for name in ("trial", "hidden_size"):
        for listed, value, fold in zip(now[name], then[name], then.get("fold", [0] * len(then)), strict=True):
            values = str(listed).split(" | ")
            assert float(values[int(fold) if len(values) > 1 else 0]) == pytest.approx(value, nan_ok=True)


def assert_predicts_as_before(home, name, tasks="*"):
    data, stored = home / ("nodes.csv" if name == "hyperlink" else "visits.csv"), home / "predictions" / name
    named = [(path, path.parent.name, path.stem) for path in stored.glob(f"{tasks}/*.csv")]
    for path, task, model in [*named, *((path, path.stem, None) for path in stored.glob(f"{tasks}.csv"))]:
        said = notebook.load_model(home / name, task, model).predict(data)
        assert_same(said, pd.read_csv(path, dtype={"example": str}))
    assert named


@pytest.mark.parametrize("name", STUDIES)
def test_it_reports_and_predicts_as_it_did_and_stays_unchanged(home, name):
    before = {
        path: path.read_bytes() for path in (home / name).rglob("*.*") if path.suffix in (".json", ".npz", ".csv")
    }
    assert run(home, "study.report", name).returncode == 0 and UNCOUNTED in report(home, name)
    results = notebook.results(home / name)
    assert_same_summary(results.summary, pd.read_csv(home / name / "summary.csv"))
    assert_same(results.trials.astype({"truncate_k": str}), pd.read_csv(home / name / "trials.csv"))
    assert_predicts_as_before(home, name)
    for row in results.summary.query("recommended").itertuples():
        assert notebook.load_model(home / name, row.task).header.model == row.model
    assert all(path.read_bytes() == content for path, content in before.items())


def test_an_exported_model_predicts_away_from_its_folder(home):
    (home / "one_split/models/count/hats.npz").rename(home / "model.npz")
    assert run(home, "study.predict", "model.npz", "visits.csv").returncode == 0
    assert_same(*(pd.read_csv(home / path) for path in ("predictions.csv", "predictions/one_split/count/hats.csv")))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["one_split", "folds"])
def test_a_launch_adds_groups_and_baselines_and_grows_it_on_its_own_terms(home, name):
    out = home / name
    summary, trials = (pd.read_csv(out / file) for file in ("summary.csv", "trials.csv"))
    manifest, uncounted = json.loads((out / "study.json").read_text()), notebook.results(out).summary

    assert "is finished" in go_on(home, name).stdout and UNCOUNTED not in report(home, name)
    counted = pd.read_csv(out / "summary.csv")
    assert_same_summary(counted, summary)
    assert_reproduced(out)
    assert_predicts_as_before(home, name)
    if name == "folds":
        assert pd.read_csv(out / "test_predictions.csv").group.nunique() == 25
        assert (counted.standard_error != uncounted.standard_error).all()
    pairs = {run.info.run_name: run.data for run in mlflow_runs(out) if run.data.tags["kind"] == "pair"}
    for row in counted.itertuples():
        logged = pairs[f"{row.task}/{row.model}"]
        assert (logged.tags["verdict"], logged.metrics["test_low"]) == (row.verdict, pytest.approx(row.test_low))

    settings = YAML().load(home / f"{name}.yaml")
    settings["models"].append("mi_cnn")
    settings["tasks"].append({"task": "sum", "examples": 20})
    settings["seeds"] += 1
    YAML().dump(settings, home / f"{name}.yaml")
    result = go_on(home, name, "--trials", 3)
    assert result.returncode == 0, result.stderr
    grown, old = pd.read_csv(out / "trials.csv"), "task != 'sum' and model != 'mi_cnn'"
    extended = grown.query(old).astype(trials.dtypes.to_dict())
    assert_same(extended.query("trial < 2").reset_index(drop=True), trials)
    assert len(extended) == 1.5 * len(trials) and grown.hidden_size.between(4, 8).all()
    rows = pd.read_csv(out / "summary.csv")
    assert rows.query(old).metric.tolist() == summary.metric.tolist() and set(rows.seeds) == {settings["seeds"]}
    assert len(rows) == len(settings["models"]) * len(settings["tasks"])
    now = json.loads((out / "study.json").read_text())
    assert (now["id"], now["spaces"][: len(summary)]) == (manifest["id"], manifest["spaces"])
    assert_reproduced(out)


def test_an_interrupted_study_resumes_from_its_checkpoint(home):
    out = home / "interrupted"
    trials = pd.read_csv(out / "trials.csv")
    assert any(out.glob("checkpoints/*"))
    result = go_on(home, "interrupted")
    assert result.returncode == 0 and "Resuming after" in result.stdout
    assert pd.read_csv(out / "summary.csv").model.tolist() == ["deepsets", "Mean"]
    assert_same(pd.read_csv(out / "trials.csv"), trials)
    assert_reproduced(out)
    assert {run.info.status for run in mlflow_runs(out)} == {"FINISHED"}
    (home / "own.py").write_text((home / "own.py").read_text().replace("ReLU", "Tanh"))
    assert "the code of own:Mean was edited" in go_on(home, "interrupted").stderr


@pytest.mark.slow
def test_a_study_whose_data_a_fix_has_changed_says_why_it_cannot_go_on(home):
    manifest = (home / "hyperlink/study.json").read_bytes()
    result = go_on(home, "hyperlink", "--trials", 2)
    assert result.returncode == 2 and "cannot be resumed or extended" in result.stderr
    assert "saw the edges behind its training labels" in result.stderr
    assert (home / "hyperlink/study.json").read_bytes() == manifest
