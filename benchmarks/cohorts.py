"""Made-up cohorts of slides through the real commands: seconds, and the peak of all their processes' private memory."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import psutil

from study.record.store import Record

WIDTH, ROWS, LARGEST, NEW = 1536, 6500, 200_000, 10  # A slide of ROWS rows has 20 MB.


def write(folder, sizes, seed):
    """One row in a hundred is unusual in every second slide. Rows come from a pool, since drawing them is slow."""
    folder.mkdir()
    rng = np.random.default_rng(seed)
    pool = rng.standard_normal((20_000, WIDTH), np.float32).astype(np.float16)
    for number, size in enumerate(sizes):
        rows = pool[rng.integers(len(pool), size=size)]
        rows[:, :32] = rng.standard_normal((size, 32), np.float32)
        rows[: size // 100, :16] += 3 * (1 - number % 2)
        with h5py.File(folder / f"{folder.name}{number}.h5", "w") as file:
            file.update(features=rows, coords=256 * np.column_stack(np.divmod(np.arange(size), int(size**0.5))))
    names = [f"{folder.name}{number}" for number in range(len(sizes))]
    pd.DataFrame({"file": names, "sick": 1 - np.arange(len(sizes)) % 2}).to_csv(f"{folder}.csv", index=False)


def private_bytes(process):
    total = 0
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.Error):
            memory = member.memory_info()
            total += memory.rss - memory.shared
    return total


def timed(what, home, module, *arguments):
    """Return when the command began."""
    started, peak, environment = time.time(), 0, os.environ | {"STUDY_CACHE": str(home / "cache")}
    command = [sys.executable, "-m", f"study.{module}", *arguments]
    process = psutil.Popen(command, cwd=home, env=environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, private_bytes(process))
        time.sleep(0.25)
    assert process.returncode == 0, command
    print(f"| {what} | {time.time() - started:.1f} | {peak / 1e9:.1f} |", flush=True)
    return started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gigabytes", type=float, nargs="*", default=[1, 10])
    parser.add_argument("--models", nargs="*", default=["pooled_linear", "mi_cnn", "ensemble"])
    arguments = parser.parse_args()
    for gigabytes in arguments.gigabytes:
        with tempfile.TemporaryDirectory() as scratch:
            home, count = Path(scratch), round(gigabytes * 1e9 / (2 * WIDTH * ROWS))
            write(home / "slides", np.random.default_rng(0).integers(ROWS // 2, ROWS * 3 // 2, count), 0)
            write(home / "new", [ROWS] * NEW, 1)
            write(home / "large", [LARGEST], 2)
            task = {"task": "table", "path": "slides", "targets": "slides.csv", "target": "sick", "folds": 1}
            study = {
                "models": arguments.models,
                "tasks": [task],
                "trials": 1,
                "seeds": 1,
                "epochs": 3,
                "inner_folds": 1,
            }
            (home / "s.yaml").write_text(json.dumps(study))
            print(f"\n| {count} slides, {gigabytes:g} GB | seconds | private GB |\n|---|--:|--:|")
            timed("read into the cache", home, "launch", "s.yaml", "--dry-run")
            started = timed("launch", home, "launch", "s.yaml")
            first = min(run.started for run in Record(home / "runs/s").runs())
            print(f"| of that, until the first training begins | {first - started:.1f} | |")
            timed("predict all", home, "predict", "runs/s", "slides")
            timed("evaluate on all", home, "evaluate", "runs/s", "slides", "--targets", "slides.csv")
            explain = ("--explain", "elements.csv", "--heat-maps", "maps")
            timed(f"explain and draw {NEW} new slides", home, "predict", "runs/s", "new", *explain)
            for model in arguments.models if gigabytes == arguments.gigabytes[-1] else ():
                timed(
                    f"explain and draw {LARGEST:,} rows, {model}",
                    home,
                    "predict",
                    "runs/s",
                    "large",
                    "--model",
                    model,
                    *explain,
                )


if __name__ == "__main__":
    main()
