"""Open a study's runs in the MLflow UI, on this machine only."""

import argparse
import os
import shutil
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

from study.console import command
from study.outputs import BEHIND
from study.outputs.mlflow import DATABASE, saved_views, server
from study.outputs.mlflow.database import relocate, set_experiment_tags
from study.record import damage, folder
from trainables.errors import InputError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m study.ui", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a study folder")
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    arguments = parser.parse_args()
    root, database = arguments.folder, arguments.folder / DATABASE
    manifest = folder.read_manifest(root)
    try:
        with socket.create_server((server.HOST, arguments.port)) as probe:
            port = probe.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on port {arguments.port}: {error}") from error
    if not damage.is_sound_database(database, "runs"):
        try:
            _catch_up(root, f"{database} is missing or damaged")
        except folder.Unavailable as error:
            raise InputError(f"{database} is not ready, and cannot be made here: {error}") from error
    elif (root / BEHIND).exists():
        with suppress(InputError):  # What MLflow has can be shown in any case.
            _catch_up(root, "MLflow lags behind a launch that was stopped")
    with tempfile.TemporaryDirectory(prefix="study-ui-") as scratch:
        if not (os.access(root, os.W_OK) and os.access(database, os.W_OK)):
            print(f"{root} is read-only, so changes that you make in MLflow will not be kept.")
            database = Path(shutil.copyfile(database, Path(scratch, DATABASE)))
        relocate(root, database)
        set_experiment_tags(database, saved_views.tags(manifest))
        with server.serving(root, database, port) as process:
            lines = [f"Open {saved_views.link(f'{server.HOST}:{port}', saved_views.RESULTS)}"]
            for task, view in saved_views.trial_views(manifest).items():
                lines.append(f"Trials of {task}: {saved_views.link(f'{server.HOST}:{port}', view)}")
            print(*lines, "Ctrl-C stops the server.", sep="\n", flush=True)
            return process.wait()


def _catch_up(root: Path, reason: str) -> None:
    """Bring MLflow up to the record. This raises Unavailable if a launch is at work, or the folder is read-only."""
    with folder.locked(root):
        print(f"{reason}, so it is brought up to date from the record.", flush=True)

        from study.outputs.updater import Updater  # These are slow to import.
        from study.record.store import Record

        with Updater(Record(root)) as outputs:
            outputs.catch_up()
            outputs.write_files(finished=False)
    for complaint in outputs.complaints:
        raise InputError(complaint)


if __name__ == "__main__":
    command.run(main)
