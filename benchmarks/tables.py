"""Loading the Online Retail file as it is, and with ten times its rows and customers. Needs STUDY_DATA."""

import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from trainables.tables import loading
from trainables.tasks.table import Table


def write(folder, copies):
    lines = pd.read_csv(Path(os.environ["STUDY_DATA"], "online_retail/online_retail.csv.gz"), dtype=str)
    for copy in range(copies):
        renamed = lines.assign(CustomerID=lines.CustomerID + f"-{copy}", InvoiceNo=lines.InvoiceNo + f"-{copy}")
        labelled = renamed.assign(y=lines.CustomerID.str[-1] < "5")
        labelled.to_csv(folder / f"{copies}.csv", mode="a", header=not copy, index=False)


def load(path):
    """Seconds, and the growth of peak memory in MB."""
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    loading.load(Table(path=path, example="CustomerID", member="InvoiceNo", target="y"), np.random.default_rng(0))
    return time.perf_counter() - started, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def main():
    if "STUDY_DATA" not in os.environ:
        print("STUDY_DATA is not set, so no table was timed.")
        return
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as apart,
    ):
        found = []
        for copies in (1, 10):
            apart.submit(write, Path(scratch), copies).result()
            found.append(apart.submit(load, Path(scratch, f"{copies}.csv")).result())
            print("{} times the rows: {:.1f} s, {:.0f} MB".format(copies, *found[-1]), flush=True)
    print("ratios: {:.1f} in time, {:.1f} in memory".format(*np.divide(found[1], found[0])))


if __name__ == "__main__":
    main()
