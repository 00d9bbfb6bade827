"""A study folder that is damaged or read-only. What follows from the record is made again; the record is named."""

import os
import shutil
import urllib.request

import pandas as pd
import pytest

from study import notebook
from study.outputs.html import page
from study.record.store import Record
from tests.e2e.commands import launch, mlflow_runs, on_one_core, run, started, write_bags
from tests.helpers import slow_except
from trainables.errors import InputError

STUDY = """
models: [deepsets, mi_cnn]
tasks: [{task: table, name: t, path: rows.csv, example: bag, target: y, folds: 1}]
trials: 1
epochs: 3
seeds: 1
inner_folds: 1
"""
RECORD = ["study.json", "optuna.db", "finals/study1-trial0-final0.npz"]
DERIVED = ["*.csv", "table.*", "report.html", "mlflow.db", "models/t/*", "tasks/*", "leaders/*"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    home = tmp_path_factory.mktemp("finished")
    write_bags(home / "rows.csv")
    (home / "s.yaml").write_text(STUDY)
    assert launch(home, env=on_one_core()).returncode == 0
    return home


@pytest.fixture
def home(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "home")


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


DAMAGES = pytest.mark.parametrize("damage", [halve, os.unlink])


@DAMAGES
@pytest.mark.parametrize("name", RECORD)
def test_damage_to_the_record_gets_one_line_with_the_file_and_what_is_usable(home, name, damage):
    damage(home / "out" / name)
    before = (home / "out/summary.csv").read_bytes()
    result = launch(home)
    assert result.returncode == 2 and len(result.stderr.splitlines()) == 1
    assert f"out/{name} is " in result.stderr and "Still usable: report.html" in result.stderr
    with pytest.raises(InputError, match=name):
        page.write(Record(home / "out"))
    assert len(notebook.load_model(home / "out").predict(home / "rows.csv")) == 400
    assert (home / "out/summary.csv").read_bytes() == before


@pytest.mark.parametrize("damage", slow_except([halve, os.unlink], halve))
def test_a_launch_makes_everything_else_again(finished, home, damage):
    for path in (path for pattern in DERIVED for path in (home / "out").glob(pattern)):
        damage(path)
    assert launch(home).returncode == 0
    for name in ("summary.csv", "trials.csv", "test_predictions.csv", "table.md"):
        assert (home / "out" / name).read_bytes() == (finished / "out" / name).read_bytes()
    assert len(mlflow_runs(home / "out")) == len(mlflow_runs(finished / "out"))


@pytest.mark.slow
def test_a_launch_logs_a_damaged_mlflow_model_again(home):
    def logged():
        uris = (run.data.tags.get("model_uri") for run in mlflow_runs(home / "out"))
        return [home / "out/artifacts/models" / uri.removeprefix("models:/") for uri in uris if uri]

    halve(next(logged()[0].rglob("*.npz")))
    assert launch(home).returncode == 0
    assert [len(notebook.load_model(next(path.rglob("*.npz"))).predict(home / "rows.csv")) for path in logged()] == [
        400
    ] * 2


@DAMAGES
def test_a_lost_model_is_exported_again_and_not_passed_over(home, damage):
    (best,) = pd.read_csv(home / "out/summary.csv").query("recommended").model
    damage(home / f"out/models/t/{best}.npz")
    assert f"by {best} for" in run(home, "study.predict", "out", "rows.csv").stdout


def assert_serves_the_runs(server, count):
    link = next(line.split()[1] for line in server.lines if line.startswith("Open "))
    request = urllib.request.Request(
        link.partition("#")[0] + "api/2.0/mlflow/runs/search",
        b'{"experiment_ids": ["1"]}',
        {"Content-Type": "application/json"},
    )
    assert urllib.request.urlopen(request).read().count(b'"run_uuid"') == count


@pytest.mark.slow
def test_the_ui_makes_a_damaged_store_again(finished, home):
    halve(home / "out/mlflow.db")
    with started(home, "study.ui", "out") as server:
        assert_serves_the_runs(server, len(mlflow_runs(finished / "out")))


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="a read-only mount needs root")
def test_the_ui_opens_a_read_only_folder(finished, home):
    (home / "read_only.py").write_text(
        "import os, sys\n"
        "script = 'mount --bind -o ro out out && exec \"$0\" -m study.ui out'\n"
        "os.execvp('unshare', ['unshare', '--mount', 'bash', '-c', script, sys.executable])"
    )
    with started(home, "read_only") as server:
        assert_serves_the_runs(server, len(mlflow_runs(finished / "out")))
