"""Run a lightweight MLflow server that listens on loopback only."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from study.outputs.mlflow import ARTIFACTS, OFFLINE
from study.record import folder
from trainables.errors import InputError

HOST = "127.0.0.1"


@contextmanager
def serving(root: Path, database: Path, port: int) -> Iterator["subprocess.Popen[bytes]"]:
    """Start the server, yield its process once it responds, and stop it on exit."""
    arguments = [
        *("--backend-store-uri", folder.sqlite_url(database)),
        *("--default-artifact-root", (root / ARTIFACTS).resolve().as_uri(), "--no-serve-artifacts"),
        *("--app-name", "set-study"),
        *("--host", HOST, "--port", str(port), "--workers", "1", "--uvicorn-opts", "--log-level warning"),
    ]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_LOGGING_LEVEL": "ERROR", "PYTHONWARNINGS": "ignore"}
    with subprocess.Popen(
        [sys.executable, "-m", "mlflow", "server", *arguments], env=os.environ | OFFLINE | quiet
    ) as server:
        try:
            while not _is_healthy(port):
                if server.poll() is not None:
                    raise InputError("the MLflow server did not start; its own message is above")
                time.sleep(0.2)
            yield server
        finally:
            server.terminate()


def _is_healthy(port: int) -> bool:
    with suppress(OSError):
        connection = HTTPConnection(HOST, port)
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False
