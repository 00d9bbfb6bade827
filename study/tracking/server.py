"""A light MLflow server on loopback."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from study import folder
from study.tracking import ARTIFACTS, DATABASE, EXPERIMENT_ID, OFFLINE

HOST = "127.0.0.1"


def link(port: int) -> str:
    """The study's runs; MLflow's front page is about something else."""
    return f"http://{HOST}:{port}/#/experiments/{EXPERIMENT_ID}/runs?workflowType=machine_learning"


def become_server(root: Path, port: int) -> NoReturn:
    """Replace this process with the server."""
    arguments = [
        *("--backend-store-uri", folder.sqlite_url(root / DATABASE)),
        *("--default-artifact-root", (root / ARTIFACTS).resolve().as_uri(), "--no-serve-artifacts"),
        *("--host", HOST, "--port", str(port), "--workers", "1", "--uvicorn-opts", "--log-level warning"),
    ]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_LOGGING_LEVEL": "ERROR"}
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *arguments], os.environ | OFFLINE | quiet)
