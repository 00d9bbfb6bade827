"""The driver's end of an MLflow mirror, which is a process of its own so that no trial waits for it."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from study.analysis.summary import Summary
from study.outputs.mlflow import OFFLINE, REMARK, Server
from study.record.runs import Run

HURRIED_SECONDS = 3  # An interrupted launch waits this long for a mirror. The next launch sends the rest.
# MLflow's own retries could make a run twice. The mirror asks the server what it has, and then tries again.
_SETTINGS = {"OPENBLAS_NUM_THREADS": "1", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
_SETTINGS["PYTHONUTF8"] = "1"  # MLflow prints emoji, which the encoding of a log on Windows could not hold.


class Feed:
    def __init__(self, root: Path, server: Server | None = None) -> None:
        """Feed the folder's own store, or a tracking server. An address may hold a password, so it is never shown."""
        self.remarks: list[str] = []  # what the server cannot take; known once the feed is closed
        destination = {"MLFLOW_TRACKING_URI": server.uri if server else ""}
        destination["MLFLOW_EXPERIMENT_NAME"] = server.experiment if server else ""
        self._log = root / ("tracking.log" if server else "mlflow.log")
        what = "The tracking server lacks some runs" if server else "MLflow is not up to date"
        self.complaint = f"{what}; see {self._log}. The same command sends them."
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "study.outputs.mlflow.mirror", root.resolve()],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | OFFLINE | _SETTINGS | destination,
                start_new_session=True,  # Ctrl-C must not cut it short; it ends when the driver does
            )
        with suppress(psutil.Error):  # A lower priority keeps it from holding up trials.
            psutil.Process(self._process.pid).nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5))
        self._writer = ThreadPoolExecutor(1)  # A full pipe then blocks this thread, and not the study.

    def send(self, message: Run | Summary | Path) -> None:
        """Queue a run, a pair's summary, or the path of the report."""
        self._writer.submit(self._write, pickle.dumps(message))

    def close(self, patient: bool) -> bool:
        """Wait until MLflow has everything, and say whether it does."""
        self._writer.submit(self._write, pickle.dumps(None))
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(None if patient else HURRIED_SECONDS)
        finally:
            self._process.kill()
            self._writer.shutdown()
            self._process.communicate()  # closes the pipe
        lines = self._log.read_text("utf-8", "replace").splitlines()
        self.remarks = list(dict.fromkeys(line.removeprefix(REMARK) for line in lines if line.startswith(REMARK)))
        if self._process.wait() == 0 or not patient:
            self._log.unlink(missing_ok=True)
        return self._process.returncode == 0

    def _write(self, message: bytes) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # close() reports it
            self._process.stdin.write(message)
            self._process.stdin.flush()
