"""The mirror process: reads runs and summaries from its standard input, and writes them to MLflow in batches."""

import os
import pickle
import queue
import sys
import threading
import time
from pathlib import Path
from threading import Event
from typing import IO, TYPE_CHECKING
from urllib.parse import urlsplit

from filelock import FileLock

from study import collector
from study.analysis.summary import Summary
from study.outputs.mlflow import Server
from study.record.runs import Run

if TYPE_CHECKING:
    from study.outputs.mlflow.writer import Writer

BATCH_SECONDS = 2.0  # A run that starts and ends within one batch is written only once.
LAST_SECONDS = 20  # Once the study has ended, a server that is down is waited for this long.
ORPHANED_SECONDS = 10  # Without its driver, it has this long to mark the runs that were cut short.
Message = Run | Summary | Path


def _receive(source: IO[bytes], inbox: "queue.SimpleQueue[Message]", ended: Event, orphaned: Event) -> None:
    try:
        while message := pickle.load(source):  # The driver's last message is None.
            inbox.put(message)
    except Exception:  # The driver was killed. Its successor sends everything again.
        orphaned.set()
        threading.Timer(ORPHANED_SECONDS, os._exit, [1]).start()
    ended.set()


def _turn(message: Message) -> int:
    """Runs go before summaries. A recommended pair goes last, so that a task never has two."""
    if isinstance(message, Run):
        return 0
    return 2 if isinstance(message, Summary) and message.recommended else 1


def _write(writer: "Writer", waiting: dict[object, Message]) -> None:
    """Each message stays in `waiting` until it is written."""
    for key, message in sorted(waiting.items(), key=lambda item: _turn(item[1])):
        if isinstance(message, Run):
            writer.write_run(message)
        elif isinstance(message, Summary):
            writer.write_summary(message)
        else:
            writer.write_report(message)
        del waiting[key]


def main(root: Path, server: Server | None) -> int:
    from study.outputs.mlflow.writer import Writer  # It is slow to import, and more so before collector.relax.

    inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
    ended, orphaned = Event(), Event()
    source = open(0, "rb", closefd=False)  # noqa: SIM115  (sys.stdin would hold up the exit)
    threading.Thread(target=_receive, args=(source, inbox, ended, orphaned), daemon=True).start()
    waiting: dict[object, Message] = {}
    with FileLock(root / (".tracking.lock" if server else ".mlflow.lock")):  # a killed driver's mirror may be writing
        writer, deadline = None if server else Writer(root), None
        while True:
            if ended.wait(BATCH_SECONDS):
                deadline = deadline or time.monotonic() + LAST_SECONDS
            for message in (inbox.get() for _ in range(inbox.qsize())):
                waiting[message.pair if isinstance(message, Summary) else message.name] = message
            try:
                writer = writer or Writer(root, server)
                if orphaned.is_set():
                    writer.close_unfinished()
                    os._exit(1)
                _write(writer, waiting)
                if deadline:
                    writer.close_unfinished()
                    return 0
            except Exception as error:  # a server can fail in any way, and at any point of a write
                if not server:
                    raise
                writer, secret = None, urlsplit(server.uri).password
                print(time.strftime("%X"), str(error).replace(secret, "***") if secret else error, flush=True)
                if deadline and time.monotonic() > deadline:
                    return 1
                time.sleep(BATCH_SECONDS)


if __name__ == "__main__":
    collector.relax()
    uri, experiment = (os.environ.get(f"MLFLOW_{name}", "") for name in ("TRACKING_URI", "EXPERIMENT_NAME"))
    code = main(Path(sys.argv[1]), Server(uri, experiment) if uri else None)
    collector.skip_at_exit()
    sys.exit(code)
