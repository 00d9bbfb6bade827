"""Kill the processes that a private Ray leaves behind, and delete its home folder.

If the driver is killed, Ray's agents and new workers would otherwise linger for a minute. The driver runs this script
with the folder that only that Ray has as HOME. The script waits for its standard input to close, which happens however
the driver ends.
"""

import shutil
import signal
import sys
import time
from contextlib import suppress

import psutil


def main(home: str) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Slurm sends it to every process of a job.
    sys.stdin.read()
    while remaining := [p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get("HOME") == home]:
        for process in remaining:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.05)
    shutil.rmtree(home, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
