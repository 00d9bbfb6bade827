"""Open a study's runs in the MLflow UI, on this machine only."""

import argparse
import socket
from pathlib import Path

from study import command, folder
from study.tracking import DATABASE, server, views
from study.tracking.relocation import relocate
from trainables.errors import InputError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m study.ui", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a study folder")
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    arguments = parser.parse_args()
    folder.outline(arguments.folder)
    if not (arguments.folder / DATABASE).exists():
        raise InputError(f"{arguments.folder} has no {DATABASE} yet; study.launch makes it in its first seconds")
    try:
        with socket.create_server((server.HOST, arguments.port)) as probe:
            port = probe.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on port {arguments.port}: {error}") from error
    relocate(arguments.folder)
    with server.serving(arguments.folder, port) as process:
        results, trials = (views.link(f"{server.HOST}:{port}", view) for view in ("results", "trials"))
        print(f"Open {results}\nTrials in parallel coordinates: {trials}\nCtrl-C stops the server.", flush=True)
        return process.wait()


if __name__ == "__main__":
    command.run(main)
