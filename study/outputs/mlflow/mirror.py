"""The mirror process: reads runs and summaries from its standard input, and writes them to MLflow in batches."""

import os
import pickle
import queue
import sys
import threading
import time
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from filelock import FileLock

from study.analysis.summary import Summary
from study.outputs.mlflow.writer import Store
from study.record.runs import Run

BATCH_SECONDS = 2.0  # a run that starts and ends within one batch is written once
LAST_SECONDS = 20  # how long a server that is down is waited for, once the study has ended
Message = Run | Summary | Path


def _receive(source: IO[bytes], inbox: "queue.SimpleQueue[Message]", ended: threading.Event) -> None:
    try:
        while message := pickle.load(source):  # the driver's last is None
            inbox.put(message)
    except Exception:  # it was killed. The next launch sends everything again, so nothing is worth outliving it for.
        os._exit(1)
    ended.set()


def _write(store: Store, waiting: dict[object, Message]) -> None:
    """Each message stays in `waiting` until it is written. A pair's summary follows its runs."""
    for key, message in sorted(waiting.items(), key=lambda item: not isinstance(item[1], Run)):
        if isinstance(message, Run):
            store.write_run(message)
        elif isinstance(message, Summary):
            store.write_summary(message)
        else:
            store.write_report(message)
        del waiting[key]


def main(root: Path, server: str) -> int:
    inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
    ended, source = threading.Event(), open(0, "rb", closefd=False)  # noqa: SIM115  (sys.stdin would hold up the exit)
    threading.Thread(target=_receive, args=(source, inbox, ended), daemon=True).start()
    waiting: dict[object, Message] = {}
    with FileLock(root / (".tracking.lock" if server else ".mlflow.lock")):  # a killed driver's mirror may be writing
        store, deadline = None if server else Store(root), None
        while True:
            if ended.wait(BATCH_SECONDS):
                deadline = deadline or time.monotonic() + LAST_SECONDS
            for message in (inbox.get() for _ in range(inbox.qsize())):
                waiting[message.pair if isinstance(message, Summary) else message.name] = message
            try:
                store = store or Store(root, server)
                _write(store, waiting)
                if deadline:
                    store.close_unfinished()
                    return 0
            except Exception as error:  # a server can fail in any way, and at any point of a write
                if not server:
                    raise
                store, secret = None, urlsplit(server).password
                print(time.strftime("%X"), str(error).replace(secret, "***") if secret else error, flush=True)
                if deadline and time.monotonic() > deadline:
                    return 1
                time.sleep(BATCH_SECONDS)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), os.environ["MLFLOW_TRACKING_URI"]))
