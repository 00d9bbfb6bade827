"""The driver's end of the MLflow mirror, which is a process of its own so that no trial waits for it."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from study.runs import Run
from study.summary import Summary
from study.tracking import OFFLINE

LOG = "mlflow.log"


class Feed:
    def __init__(self, root: Path, facts: dict[str, dict[str, str]]) -> None:
        """`facts` holds, by task, what each of its runs records of it."""
        self.log = root / LOG
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "study.tracking.mirror", root.resolve()],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | OFFLINE | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C must not cut it short; it ends when its input does
            )
        self._writer = ThreadPoolExecutor(1)  # a full pipe then blocks this thread, not the study
        self._send(facts)

    def run_changed(self, run: Run) -> None:
        self._send(run)

    def pair_finished(self, summary: Summary) -> None:
        self._send(summary)

    def close(self) -> bool:
        """Wait until MLflow has everything, and say whether it does."""
        self._writer.shutdown()
        self._process.communicate()
        if self._process.returncode == 0:
            self.log.unlink(missing_ok=True)
        return self._process.returncode == 0

    def _send(self, message: object) -> None:
        self._writer.submit(self._write, pickle.dumps(message))

    def _write(self, message: bytes) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # close() reports it
            self._process.stdin.write(message)
            self._process.stdin.flush()
