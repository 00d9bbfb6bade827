"""Whole studies through the real command, with real Ray, Optuna and MLflow."""

import json
import os
import re
import shutil
import signal
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from study import notebook
from tests.e2e.commands import (
    assert_all_end,
    assert_each_trial_once,
    assert_on_loopback,
    client_of,
    eventually,
    family,
    free_port,
    launch,
    mlflow_runs,
    on_one_core,
    run,
    started,
    wait_for,
    write_bags,
)

NAME = "=[red]o'brien: <b>100%</b> / x"
STUDY = f"""
models: [deepsets, hats]
tasks:
  - {{task: table, name: "{NAME}", path: rows.csv, example: bag, target: y, folds: 1}}
  - {{task: unique_count, m: 3, examples: 1000}}
trials: 4
epochs: 12
seeds: 2
inner_folds: 1
space: {{hidden_size: {{low: 8, high: 16}}, truncate_k: [2, all], mc_samples: [1, 3], batch_size: [32]}}
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    home = tmp_path_factory.mktemp("finished")
    write_bags(home / "rows.csv")
    (home / "s.yaml").write_text(STUDY)
    return home, launch(home)


@pytest.fixture
def home(tmp_path):
    return tmp_path


def test_a_study_ends_with_a_leaderboard_and_its_numbers_in_mlflow(finished):
    home, result = finished
    assert (result.returncode, result.stderr) == (0, "")
    assert re.search(r"\[24/24, about .* left\]", result.stdout) and "\x1b" not in result.stdout
    assert f"{NAME}: accuracy" in result.stdout and "-m study.ui out" in result.stdout
    assert not re.search("ray|tune|INFO|WARN", result.stdout.replace(sys.executable, ""), re.IGNORECASE)
    assert_each_trial_once(home / "out", 4)

    summary = pd.read_csv(home / "out/summary.csv").set_index(["task", "model"]).loc[f"'{NAME}"]
    assert (summary.test_mean > summary.size_baseline + 0.1).all()
    runs, best = {run.info.run_name: run for run in mlflow_runs(home / "out")}, summary.loc["hats"]
    finals = [runs[f"{NAME}/hats trial {best.trial} final {i}"] for i in range(2)]
    for name in ("accuracy", "correlation", "permutation_variance", "cost"):
        assert runs[f"{NAME}/hats"].data.metrics[name] == pytest.approx(best[name])
        assert np.mean([final.data.metrics[name] for final in finals]) == pytest.approx(best[name])
    assert runs[f"{NAME}/hats"].data.metrics["size_baseline"] == pytest.approx(best.size_baseline)
    assert {"seed", "hidden_size", "truncate_k", "mc_samples", "learning_rate"} <= finals[0].data.params.keys()
    assert {"version.torch", "data"} <= finals[0].data.tags.keys()
    client = client_of(home / "out")
    assert sorted(point.step for point in client.get_metric_history(finals[0].info.run_id, "val_loss")) == [
        *range(1, 13)
    ]
    assert len(client.search_runs(["1"], f"tags.task = \"{NAME}\" and tags.kind = 'pair'")) == 2


@pytest.mark.slow
def test_a_copied_folder_shows_its_own_artifacts_and_extends(finished, home):
    shutil.copytree(finished[0], home, dirs_exist_ok=True)
    odd = (home / "out").rename(home / "a copy? 100% #1")
    first = pd.read_csv(odd / "trials.csv")
    assert launch(home, "--out", odd, "--trials", "6").returncode == 0
    pd.testing.assert_frame_equal(assert_each_trial_once(odd, 6).query("trial < 4").reset_index(drop=True), first)
    (report,) = (run for run in mlflow_runs(odd) if run.data.tags["kind"] == "report")
    assert report.info.artifact_uri.startswith(odd.as_uri())
    fetched = client_of(odd).download_artifacts(report.info.run_id, "report.html")
    assert Path(fetched).read_bytes() == (odd / "report.html").read_bytes()


def assert_all_outputs_agree(home):
    """Return summary.csv, once the report, the exported models and MLflow are shown to say the same."""
    out, recorded = home / "out", notebook.results(home / "out").summary
    summary = pd.read_csv(out / "summary.csv").assign(task=recorded.task)
    assert summary.test_mean.tolist() == pytest.approx(recorded.test_mean.tolist())
    pairs, table = {run.info.run_name: run for run in mlflow_runs(out)}, (out / "table.md").read_text()
    for row in summary.itertuples():
        pair = pairs[f"{row.task}/{row.model}"]
        assert (pair.info.status, pair.data.tags["recommended"]) == ("FINISHED", str(row.recommended).lower())
        assert pair.data.metrics["test_mean"] == pytest.approx(row.test_mean)
        assert (f"**{row.test_mean:.4f}" if row.recommended else f"{row.test_mean:.4f}") in table
        assert notebook.load_model(out, row.task, row.model).header.test_score == pytest.approx(row.exported_score)
        assert (notebook.load_model(out, row.task).header.model == row.model) == row.recommended
    return summary


@pytest.mark.slow
def test_growing_takes_nothing_away_however_it_is_stopped(finished, home):
    shutil.copytree(finished[0], home, dirs_exist_ok=True)
    before, command = assert_all_outputs_agree(home), ("study.launch", "s.yaml", "--out", "out", "--trials", 500)
    (home / "s.yaml").write_text(STUDY.replace("[deepsets, hats]", "[hats, mi_cnn]").replace("seeds: 2", "seeds: 3"))
    for stop in (signal.SIGINT, signal.SIGKILL):
        with started(home, *command) as driver:
            wait_for(driver, "No longer in the study file: ")
            for _ in range(3):
                wait_for(driver, " trial ")
            children = family(driver)
            driver.send_signal(stop)
            driver.wait(60)
            assert_all_end(children)
        if stop == signal.SIGKILL:
            with started(home, "study.ui", "out") as server:
                wait_for(server, "lags behind a launch that was stopped")
                wait_for(server, "Open ")
            assert "RUNNING" not in {run.info.status for run in mlflow_runs(home / "out")}
        after = assert_all_outputs_agree(home)
        pd.testing.assert_frame_equal(after.drop(columns="notes"), before.drop(columns="notes"))
        assert after.notes.str.contains("these are not finished: mi_cnn.", regex=False).all()


def test_a_finished_study_says_so_and_remakes_its_views(finished, home):
    views = shutil.ignore_patterns("mlflow.db", "artifacts", "models", "trials.csv", "report.html")
    shutil.copytree(finished[0], home, dirs_exist_ok=True, ignore=views)
    assert "is finished" in launch(home).stdout
    pd.testing.assert_frame_equal(assert_each_trial_once(home / "out", 4), pd.read_csv(finished[0] / "out/trials.csv"))
    assert len(list(home.glob("out/models/*/*.npz"))) == 4 and (home / "out/report.html").exists()


def test_a_trial_replays_to_the_same_numbers_without_ray(finished):
    last = pd.read_csv(finished[0] / "out/trials.csv").query("model == 'hats'").sort_values("state").iloc[-1]
    result = run(finished[0], "study.replay", "out", last.task.removeprefix("'"), "hats", last.trial)
    assert result.returncode == 0 and result.stdout.count("epoch") == last.epochs


@pytest.mark.slow
def test_a_served_model_agrees_with_the_command(finished, home):
    (pair,) = (run for run in mlflow_runs(finished[0] / "out") if run.info.run_name == f"{NAME}/hats")
    port, rows = free_port(), pd.read_csv(finished[0] / "rows.csv").sample(frac=1, random_state=0)
    variables = {
        "MLFLOW_TRACKING_URI": f"sqlite:///{finished[0]}/out/mlflow.db",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    serve = ["models", "serve", "-m", pair.data.tags["model_uri"], "--env-manager", "local", "-p", port]
    with started(home, "mlflow", *serve, env=os.environ | variables):
        run(home, "study.predict", finished[0] / "out", finished[0] / "rows.csv", "--task", NAME, "--model", "hats")
        body = json.dumps({"dataframe_split": rows.to_dict("split")}).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"}
        )
        served = json.load(eventually(lambda: urllib.request.urlopen(request)))["predictions"]
        text = urllib.request.Request(request.full_url, b"bag,x\n001,0.5\n1,3\n1.0,3\n", {"Content-Type": "text/csv"})
        assert [row["bag"] for row in json.load(urllib.request.urlopen(text))["predictions"]] == ["001", 1, "1.0"]
    pd.testing.assert_frame_equal(pd.DataFrame(served), pd.read_csv(home / "predictions.csv"), atol=1e-6)


def test_the_report_opens_offline_and_draws_every_chart(finished, page):
    problems = []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
    page.goto((finished[0] / "out/report.html").as_uri())
    assert page.locator("article a").first.inner_text() == NAME
    assert page.locator("article h2").first.inner_text().startswith("Use ")
    for chart in page.locator(".chart").all():
        chart.scroll_into_view_if_needed()
        chart.locator(".main-svg").first.wait_for()
    assert page.locator(".chart").count() >= 14 and not problems


def test_the_printed_link_shows_the_pairs_and_their_metrics(finished, page):
    with started(finished[0], "study.ui", "out") as server:
        link = next(line.split()[1] for line in server.lines if line.startswith("Open "))
        page.goto(link)
        for name in ("accuracy", "correlation", "permutation_variance"):
            page.locator(f".ag-header-cell[col-id='metrics.`{name}`']").wait_for()
        page.get_by_text(f"{NAME}/hats", exact=True).wait_for()
        shown = [cell.inner_text() for cell in page.locator(".ag-cell[col-id='metrics.`accuracy`']").all()]
        assert sorted(float(text) for text in shown if text != "-") == pytest.approx(
            sorted(pd.read_csv(finished[0] / "out/summary.csv").accuracy), abs=1e-3
        )
        page.goto("about:blank")
        page.goto(next(server.lines).split()[-1])
        page.locator(".parcoords .dimension", has_text="hidden_size").wait_for()
        assert_on_loopback(server)
        children = family(server)
        server.terminate()
        assert_all_end(children)


def test_optuna_dashboard_opens_the_record(finished):
    port = free_port()
    with started(finished[0], "optuna_dashboard._cli", "sqlite:///out/optuna.db", "--port", port, "--quiet"):
        study = json.load(eventually(lambda: urllib.request.urlopen(f"http://127.0.0.1:{port}/api/studies/1")))
    assert (study["name"], len(study["trials"])) == (f"{NAME}/deepsets", 4)


@pytest.mark.slow
def test_a_notebook_runs_a_study_on_a_dataframe_and_predicts(finished, home):
    script = f"""
import pandas as pd
from study import notebook
rows = pd.read_csv("{finished[0]}/rows.csv")
task = dict(task="table", path=rows, example="bag", target="y", folds=2)
results = notebook.run(dict(models=["deepsets"], tasks=[task], trials=1, epochs=10, seeds=1), "out")
assert results.summary.verdict.tolist() == ["learned"] and results.trials.fold.tolist() == [0, 1]
joined = rows.merge(results.model().predict(rows.drop(columns="y")), on="bag")
assert len(joined) == len(rows) and (joined.prediction == joined.y).mean() > 0.85
"""
    (home / "analysis.py").write_text(script)
    result = run(home, "analysis", env=on_one_core())
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_a_pair_whose_trials_all_diverge_says_why_and_fails(home):
    study = "models: [deepsets]\ntasks: [{task: union_sum, examples: 500}]\ntrials: 2\nspace: {learning_rate: 1e30}"
    (home / "s.yaml").write_text(study)
    result = launch(home)
    assert result.returncode == 1 and "every trial failed or diverged" in result.stderr
    assert pd.read_csv(home / "out/trials.csv").state.tolist() == ["diverged"] * 2
    assert {run.info.status for run in mlflow_runs(home / "out") if run.data.tags["kind"] != "report"} == {"FAILED"}
    assert "not finite" in (home / "out/report.html").read_text()


@pytest.mark.slow
def test_a_users_own_model_and_task_run_from_another_folder(home):
    result = launch(home, study=Path(__file__).parents[2] / "examples/own_code.yaml")
    assert result.returncode == 0 and "Skipping unique_count/soft_maximum: it cannot tell" in result.stdout
    summary = pd.read_csv(home / "out/summary.csv").set_index(["task", "model"])
    assert len(summary) == 7 and set(summary.verdict["median"]) == {"learned"}
    (home / "new.csv").write_text("example,value\n1,-1.2\n1,-1\n1,-0.8\n2,0.9\n2,1\n2,1.1\n")
    assert run(home, "study.predict", "out", "new.csv", "--task", "median", "--model", "trees").returncode == 0
    assert pd.read_csv(home / "predictions.csv").prediction.tolist() == pytest.approx([-1, 1], abs=0.3)
    assert 0.1 <= summary.sharpness["median", "soft_maximum"] <= 10


@pytest.mark.slow
def test_winners_on_real_data_beat_the_constant(home, study_data):
    musk = f"{{task: table, path: {study_data}/musk/clean1.data, header: false, example: 1, target: 169, folds: 3}}"
    budget = "trials: 1\nepochs: 12\nseeds: 1\ninner_folds: 1"
    (home / "s.yaml").write_text(f"models: [hats]\ntasks: [adamic_adar, {musk}]\n{budget}")
    assert launch(home).returncode == 0
    cora, musk = pd.read_csv(home / "out/summary.csv").itertuples()
    assert cora.test_mean < cora.size_baseline <= cora.constant_baseline
    assert musk.test_mean > musk.constant_baseline
