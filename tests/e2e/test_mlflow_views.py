"""What a user sees in MLflow: in a real browser, and on a team's server after a launch is killed."""

import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from study.outputs.updater import Updater
from study.record import folder
from tests.e2e.commands import MlflowClient, eventually, mlflow_runs, started
from tests.e2e.reports import trained

KILLED = """
import os, sys, time
from pathlib import Path
from study.outputs.mlflow import Server
from study.outputs.updater import Updater
from tests.study.studies import advance, open_search

search = open_search(Path(sys.argv[1]))
search.watchers = [Updater(search.record, Server(sys.argv[2], "team"))]
advance(search, search.next())
sys.stdin.read()
os.kill(os.getpid(), 9)
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    models = ["deepsets", {"model": "mi_cnn", "space": {"learning_rate": 1e30}}]
    space = {"hidden_size": {"low": 4, "high": 12}, "truncate_k": [2, "all"]}
    home, kinds = tmp_path_factory.mktemp("views"), ["two classes", "number"]
    record = trained(home, kinds, models, trials=4, epochs=2, seeds=1, search="random", space=space).record
    with Updater(record) as outputs:
        outputs.catch_up()
        outputs.write_files(finished=True)
    return record.root


@pytest.fixture(scope="module")
def links(out):
    with started(out, "study.ui", ".") as server:
        lines = iter(server.lines.__next__, "Ctrl-C stops the server.\n")
        yield {line.partition(" http")[0]: line.split()[-1] for line in lines if " http" in line}


def test_the_requests_that_a_page_sends_at_once_are_all_answered(links):
    root = links["Open"].partition("#")[0] + "ajax-api"
    search = urllib.request.Request(
        f"{root}/2.0/mlflow/runs/search", b'{"experiment_ids": ["1"]}', {"Content-Type": "application/json"}
    )
    requests = [search, *[f"{root}/3.0/mlflow/assistant/config"] * 9] * 10
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda request: urllib.request.urlopen(request, timeout=60).status, requests)) == {200}


def test_scores_and_verdicts_fit_a_laptops_screen_also_after_a_reload(out, links, page):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(links["Open"])
    for _ in range(2):
        page.wait_for_url("**searchFilter**")
        for column in ("metrics.`test_mean`", "tags.`verdict`", "tags.`recommended`"):
            box = page.locator(f".ag-header-cell[col-id='{column}']").bounding_box()
            assert box["x"] + box["width"] < 1280 - 24
        page.locator(".ag-cell[col-id='tags.`verdict`']", has_text="failed").first.wait_for()
        page.reload()


@pytest.mark.parametrize(("task", "ascending"), [("two classes", False), ("number", True)])
def test_a_tasks_view_plots_all_of_its_trials_and_lists_the_best_first(out, links, page, task, ascending):
    trials = pd.read_csv(out / "trials.csv").query("task == @task and model == 'deepsets'")
    assert set(trials.truncate_k) == {"2", "all"}
    page.goto(links[f"Trials of {task}:"])
    page.locator(".parcoords .dimension", has_text="truncate_k").wait_for()
    assert page.get_by_text("Showing only visible runs").count() and not page.get_by_text("unsupported").count()
    best = trials.sort_values("val_score", ascending=ascending).iloc[0]
    first = page.locator(".ag-row[row-index='0'] a").first.inner_text()
    assert first.startswith(f"{task}/deepsets") and first.endswith(f"trial {best.trial}")
    logged = [run.data for run in mlflow_runs(out) if run.data.tags["kind"] == "trial"]
    assert {(run.params["truncate_k"], run.tags.get("truncate_k")) for run in logged} == {("2", None), ("10", "all")}


def test_winners_are_marked_with_the_settings_of_every_fold_and_a_failed_pair_has_its_cause(out):
    runs = {run.info.run_name: run.data for run in mlflow_runs(out)}
    row = pd.read_csv(out / "summary.csv", dtype=str).query("task == 'two classes' and model == 'deepsets'").iloc[0]
    own = [run for run in runs.values() if run.tags.get("task") == row.task and run.tags.get("winner") == "true"]
    own.sort(key=lambda run: run.tags["fold"])
    assert [(run.tags["fold"], run.tags["recommended"]) for run in own] == [("0", "true"), ("1", "true")]
    rates = " | ".join(f"{float(run.params['learning_rate']):.3g}" for run in own)
    assert row.learning_rate == runs["two classes/deepsets"].tags["winner.learning_rate"] == rates
    assert f"learning_rate {rates}" in (out / "report.html").read_text()
    assert "not finite" in runs["number/mi_cnn"].tags["error"]


@pytest.mark.slow
def test_the_runs_of_a_killed_launch_are_marked_as_interrupted_here_and_on_a_teams_server(tmp_path):
    uri = folder.sqlite_url(tmp_path / "team.db")
    team = MlflowClient(uri)
    experiment = team.create_experiment("team", (tmp_path / "artifacts").as_uri())

    def states():
        found = [*team.search_runs([experiment]), *mlflow_runs(tmp_path / "out")]
        return sorted(
            (run.info.status, run.data.tags.get("verdict") or run.data.tags.get("state", "")) for run in found
        )

    with subprocess.Popen([sys.executable, "-c", KILLED, tmp_path / "out", uri], stdin=subprocess.PIPE):
        eventually(lambda: (tmp_path / "out/mlflow.db").exists() and states() == [("RUNNING", "running")] * 4)
    eventually(lambda: states() == [("KILLED", "interrupted")] * 4)
