"""The mirror process: reads runs and summaries from its standard input, and writes them to MLflow in batches."""

import pickle
import queue
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from filelock import FileLock

from study.runs import Run
from study.summary import Summary
from study.tracking.store import Store

BATCH_SECONDS = 2.0  # a run that starts and ends within one batch is written once


def _receive(source: IO[bytes], inbox: "queue.SimpleQueue[Any]", ended: threading.Event) -> None:
    try:
        with suppress(EOFError, pickle.UnpicklingError):  # the driver has finished, or was killed in mid-message
            while True:
                inbox.put(pickle.load(source))
    finally:
        ended.set()


def main(root: Path) -> None:
    facts = pickle.load(sys.stdin.buffer)
    inbox: queue.SimpleQueue[Run | Summary] = queue.SimpleQueue()
    ended = threading.Event()
    threading.Thread(target=_receive, args=(sys.stdin.buffer, inbox, ended), daemon=True).start()
    with FileLock(root / "mlflow.lock"):  # a killed driver's mirror may still be writing
        store = Store(root, facts)
        last = False
        while not last:
            last = ended.wait(BATCH_SECONDS)
            messages = [inbox.get() for _ in range(inbox.qsize())]
            for run in {message.name: message for message in messages if isinstance(message, Run)}.values():
                store.write_run(run)
            for message in messages:
                if isinstance(message, Summary):
                    store.write_summary(message)
        store.close_unfinished()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
