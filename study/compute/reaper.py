"""Ends what a private Ray leaves behind when its driver is killed: its agents would linger for a minute.

Run by the driver, with the folder that Ray has as its home. Its input closes when the driver ends, however it ends.
"""

import shutil
import sys
import threading
from contextlib import suppress

import psutil

POLL_SECONDS = 0.25


def main(home: str) -> None:
    driver, known = psutil.Process().parent(), set()
    listener = threading.Thread(target=sys.stdin.read)
    listener.start()
    while driver and listener.is_alive():
        with suppress(psutil.Error):
            for raylet in (child for child in driver.children() if child.name() == "raylet"):
                known |= set(raylet.children())
        listener.join(POLL_SECONDS if len(known) < 2 else 20 * POLL_SECONDS)  # its two agents come first
    for process in known:
        with suppress(psutil.Error):
            process.kill()  # psutil first checks that the number has not passed to another process
    shutil.rmtree(home, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
