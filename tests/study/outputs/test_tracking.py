"""What a team's tracking server gets, and a logged model away from the checkout."""

import os
import subprocess
import sys
import urllib.request
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from study import launch, notebook
from study.outputs import own_code
from study.outputs.mlflow import Server
from study.outputs.mlflow.logged_models import BEFORE_VERSION_3
from study.outputs.mlflow.writer import Writer
from study.outputs.updater import Updater
from study.record import folder
from tests.e2e.commands import MlflowClient, eventually, free_port, write_bags
from tests.study.studies import advance, open_search, summaries, train_study
from trainables.errors import InputError

OWN = """
from trainables.models.deepsets import DeepSets
from tracked_parts.sums import doubled

class Own(DeepSets):
    def forward(self, batch):
        return doubled(super().forward(batch))
"""
ELSEWHERE = """
import sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in str(finder).lower()]
sys.modules.update(dict.fromkeys(["ray", "optuna", "study", "search_spaces", "plotly", "pooch", "ruamel", "rich"]))
import mlflow, pandas
model = mlflow.pyfunc.load_model(sys.argv[1])
model.predict(pandas.read_csv("rows.csv", dtype={"bag": str})).to_csv("served.csv", index=False)
assert sys.modules["trainables"].__file__.startswith(sys.argv[1])
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    home = tmp_path_factory.mktemp("tracked")
    write_bags(home / "rows.csv")
    (home / "tracked_parts").mkdir()
    (home / "tracked_parts/__init__.py").write_text("import networkx")
    (home / "tracked_parts/patients.py").write_text("private = 1")
    (home / "tracked_parts/sums.py").write_text("def doubled(x):\n    return 2 * x\n")
    (home / "tracked_parts/patients.csv").write_text("private")
    (home / "tracked_own.py").write_text(OWN)
    task = {"task": "table", "name": "t", "path": home / "rows.csv", "example": "bag", "target": "y", "folds": 1}
    settings = {"trials": 1, "epochs": 4, "seeds": 1, "inner_folds": 2}
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(home)
        models = ["tracked_own:Own", "pooled_trees", "ensemble"]
        search = train_study(home / "out", tasks=[task], models=models, **settings)
        own_code.keep(home / "out", search.plan.spec)
    return search.record


def team_store(tmp_path):
    uri = folder.sqlite_url(tmp_path / "team.db")
    return uri, MlflowClient(uri).create_experiment("/Shared/sets", (tmp_path / "artifacts").as_uri())


@pytest.mark.slow
def test_a_logged_model_holds_its_code_and_requires_published_packages_only(study, tmp_path):
    uri, experiment = team_store(tmp_path)
    writer = Writer(study.root, Server(uri, "/Shared/sets"))
    for summary in summaries(study):
        writer.write_summary(summary)
    logged = {m.tags["model"]: m.artifact_location for m in MlflowClient(uri).search_logged_models([experiment])}
    logged = {name: Path(location.removeprefix("file://")) for name, location in logged.items()}
    required = {name: (path / "requirements.txt").read_text() for name, path in logged.items()}
    assert not any(word in text for text in required.values() for word in ("set-study", "ray", "optuna", "+"))
    assert {name for name, text in required.items() if "networkx==" in text} == {"Own", "ensemble"}
    assert not list(tmp_path.rglob("patients.*")) and not list(logged["pooled_trees"].rglob("tracked_own.py"))

    home = study.root.parent
    (tmp_path / "rows.csv").write_bytes((home / "rows.csv").read_bytes())
    subprocess.run([sys.executable, "-I", "-c", ELSEWHERE, logged["Own"]], cwd=tmp_path, check=True)
    expected = notebook.load_model(study.root, model="Own").predict(pd.read_csv(home / "rows.csv"))
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "served.csv"), expected, check_dtype=False)


def test_two_studies_share_an_experiment_and_leave_each_others_runs_alone(tmp_path):
    uri, experiment = team_store(tmp_path)
    server, runs = Server(uri, "/Shared/sets"), {}
    for name in ("first", "second"):
        search = open_search(tmp_path / name, search="random")
        runs[name] = search.next()
        Writer(tmp_path / name, server).write_run(runs[name])
    advance(search, runs["second"])
    writer = Writer(tmp_path / "second", server)
    writer.write_run(runs["second"])
    writer.close_unfinished()
    found = MlflowClient(uri).search_runs([experiment], "tags.kind = 'trial'")
    assert runs["first"].name == runs["second"].name
    assert Counter(run.info.status for run in found) == {"RUNNING": 1, "FINISHED": 1}


def test_a_penalty_is_always_a_number_and_a_blend_is_a_tag(tmp_path):
    uri, experiment = team_store(tmp_path)
    search = train_study(tmp_path / "out", models=["pooled_linear"], space={"penalty": ["blend", 0.5]}, trials=6)
    writer = Writer(tmp_path / "out", Server(uri, "/Shared/sets"))
    for run in search.record.runs():
        writer.write_run(run)
    found = [run.data for run in MlflowClient(uri).search_runs([experiment], "tags.kind = 'trial'")]
    assert {(run.params.get("penalty"), run.tags.get("penalty")) for run in found} == {("0.5", None), (None, "blend")}


def test_the_experiment_comes_from_the_option_or_the_variable(monkeypatch):
    monkeypatch.setattr(os, "environ", {"MLFLOW_EXPERIMENT_NAME": "team"})
    assert launch._server(None, None) is None
    assert [launch._server("http://a", name).experiment for name in (None, "own")] == ["team", "own"]
    for uri, name, message in [(None, "own", "--tracking-uri too"), ("databricks://work", None, "the path of an")]:
        with pytest.raises(InputError, match=message):
            launch._server(uri, name)


@pytest.mark.slow
@pytest.mark.skipif("STUDY_MLFLOW2" not in os.environ, reason="STUDY_MLFLOW2 names no environment with MLflow 2")
def test_a_server_of_version_2_gets_all_that_it_can_take(study, tmp_path, monkeypatch):
    programs, uri = Path(os.environ["STUDY_MLFLOW2"], "bin"), f"http://127.0.0.1:{(port := free_port())}"
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    serve = ["mlflow", "server", "--backend-store-uri", "sqlite:///team.db", "--port", str(port), "--workers", "1"]
    with subprocess.Popen(serve, cwd=tmp_path, start_new_session=True) as server:
        try:
            assert eventually(lambda: urllib.request.urlopen(f"{uri}/version").read()).startswith(b"2.")
            for remarks in ([BEFORE_VERSION_3], []):
                with Updater(study, Server(uri, "sets")) as outputs:
                    outputs.catch_up()
                    outputs.write_files(finished=True)
                assert (outputs.remarks, outputs.complaints) == (remarks, [])
            client = MlflowClient(uri)
            runs = {run.info.run_name: run for run in client.search_runs(["1"])}
            assert set(runs) > {run.name for run in study.runs()} and client.list_artifacts(runs["report"].info.run_id)
            script = "import mlflow, sys; print(len(mlflow.pyfunc.load_model(sys.argv[1]).metadata.signature.inputs))"
            load = [sys.executable, "-c", script, runs["t/Own"].data.tags["model_uri"]]
            assert subprocess.check_output(load, env=os.environ | {"MLFLOW_TRACKING_URI": uri}).strip() == b"2"
        finally:
            os.killpg(server.pid, 9)
