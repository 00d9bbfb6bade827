"""Ends what a private Ray leaves behind when its driver is killed: agents and new workers would linger for a minute.

The driver runs this with the folder that is HOME to that Ray alone. Its input closes however the driver ends.
"""

import shutil
import sys
import time
from contextlib import suppress

import psutil


def main(home: str) -> None:
    sys.stdin.read()
    while left := [p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get("HOME") == home]:
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.05)
    shutil.rmtree(home, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
