"""Open a study's runs in the MLflow UI, on this machine only."""

import argparse
import os
import shutil
import socket
import tempfile
from pathlib import Path

from study.console import command
from study.outputs.mlflow import DATABASE, saved_views, server
from study.outputs.mlflow.relocation import relocate
from study.record import damage, folder
from trainables.errors import InputError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m study.ui", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a study folder")
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    arguments = parser.parse_args()
    root, database = arguments.folder, arguments.folder / DATABASE
    folder.manifest(root)
    try:
        with socket.create_server((server.HOST, arguments.port)) as probe:
            port = probe.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on port {arguments.port}: {error}") from error
    if not damage.is_sound_database(database, "runs"):
        _make_again(root)
    with tempfile.TemporaryDirectory(prefix="study-ui-") as scratch:
        if not (os.access(root, os.W_OK) and os.access(database, os.W_OK)):
            print(f"{root} is read-only, so changes that you make in MLflow will not be kept.")
            database = Path(shutil.copyfile(database, Path(scratch, DATABASE)))
        relocate(root, database)
        with server.serving(root, database, port) as process:
            results, trials = (saved_views.link(f"{server.HOST}:{port}", view) for view in ("results", "trials"))
            print(f"Open {results}\nTrials in parallel coordinates: {trials}\nCtrl-C stops the server.", flush=True)
            return process.wait()


def _make_again(root: Path) -> None:
    """From the record, unless a launch is at work on it."""
    from study.outputs.updater import Views
    from study.record.store import Record  # slow to import

    try:
        with folder.locked(root):
            print(f"{root / DATABASE} is missing or damaged, so it is made again from the record.", flush=True)
            with Views(Record(root)) as made:
                made.catch_up()
                made.send_report()
    except folder.Unavailable as error:
        raise InputError(f"{root / DATABASE} is not ready, and cannot be made here: {error}") from error
    for complaint in made.complaints:
        raise InputError(complaint)


if __name__ == "__main__":
    command.run(main)
