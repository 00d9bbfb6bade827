"""Run a study, resume it, or add to it."""

import argparse
import os
import shutil
from pathlib import Path

from search_spaces import PRESETS
from study.config import plan, spec
from study.config.spec import Spec
from study.console import command, plan_display
from study.outputs.mlflow import Server
from study.record import folder
from trainables.errors import InputError

NEARLY_FULL = 2**22  # bytes


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m study.launch", description=__doc__)
    presets = ", ".join(PRESETS)
    parser.add_argument("study", nargs="?", default="quick", help=f"a study file or a preset ({presets})")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the study folder (default: runs/NAME)")
    parser.add_argument("--trials", type=int, metavar="N", help="trials per model-task pair, in place of the file's")
    parser.add_argument("--minutes", type=float, metavar="M", help="the search's time budget, in place of the file's")
    parser.add_argument(
        "--address",
        metavar="RAY",
        help='a Ray cluster, "local", or "slurm" within a job (default: this machine\'s cluster, if it is in one)',
    )
    parser.add_argument(
        "--tracking-uri", metavar="URI", help="an MLflow server that also gets the runs (default: MLFLOW_TRACKING_URI)"
    )
    parser.add_argument(
        "--experiment", metavar="NAME", help="on that server (default: MLFLOW_EXPERIMENT_NAME, or one for this study)"
    )
    parser.add_argument("--dry-run", action="store_true", help="show the data, pairs, spaces and budget, and stop")
    arguments = parser.parse_args()

    wanted = spec.read(arguments.study).with_options(arguments.trials, arguments.minutes)
    root = arguments.out or Path("runs", wanted.name)
    if arguments.dry_run:
        planned = folder.check(root, plan.make(wanted))
        stored = folder.read_manifest(root) if (root / folder.MANIFEST).exists() else None
        plan_display.show_plan(command.make_console(), planned, stored)
        return 0
    return launch(wanted, root, arguments.address, arguments.tracking_uri, arguments.experiment)


def launch(
    wanted: Spec, root: Path, address: str | None = None, tracking_uri: str | None = None, experiment: str | None = None
) -> int:
    """Return the exit code."""
    server, planned = _server(tracking_uri, experiment), plan.make(wanted)
    try:
        with folder.claim(root, planned) as claimed:
            from study import driver  # The libraries take seconds to import, so every check comes first.

            return driver.run(root, claimed, address, server)
    except Exception as error:  # Each library has its own way to say that a write failed.
        if root.is_dir() and (shutil.disk_usage(root).free < NEARLY_FULL or "No space left" in str(error)):
            raise InputError(f"the disk that holds {root} is full; make room, and the same command resumes") from error
        raise


def _server(uri: str | None, experiment: str | None) -> Server | None:
    if not (uri := uri or os.environ.get("MLFLOW_TRACKING_URI")):
        if experiment:
            raise InputError("--experiment names an experiment on a tracking server; give --tracking-uri too")
        return None
    experiment = experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME", "")
    if uri.partition(":")[0] == "databricks" and not experiment.startswith("/"):
        raise InputError("Databricks needs the path of an experiment, as in --experiment /Shared/churn")
    return Server(uri, experiment)


if __name__ == "__main__":
    command.run(main)
