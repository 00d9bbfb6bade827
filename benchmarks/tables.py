"""Loading the Online Retail file in each format, and with ten times its rows and customers. Needs STUDY_DATA."""

import argparse
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from trainables.readers import loading
from trainables.tasks.table import Table

FORMATS = ["csv", "parquet", "jsonl", "json", "nested.parquet", "xlsx"]
SHEET_ROWS = 50_000  # a sheet holds a million rows, so it gets a part of the file


def write(path, copies):
    lines = pd.read_csv(Path(os.environ["STUDY_DATA"], "online_retail/online_retail.csv.gz"), dtype=str)
    lines = lines.astype({"Quantity": int, "UnitPrice": float})[: SHEET_ROWS if path.suffix == ".xlsx" else None]
    lines["y"] = lines.CustomerID.str[-1] < "5"
    parts = [
        lines.assign(CustomerID=lines.CustomerID + f"-{copy}", InvoiceNo=lines.InvoiceNo + f"-{copy}")
        for copy in range(copies)
    ]
    if path.name.endswith("nested.parquet"):
        parquet.write_table(pa.concat_tables(map(by_invoice, parts)), path)
    elif path.suffix == ".jsonl":
        for part in parts:
            part.to_json(path, orient="records", lines=True, mode="a")
    else:
        whole = pd.concat(parts, ignore_index=True)
        writers = {".csv": whole.to_csv, ".parquet": whole.to_parquet, ".xlsx": whole.to_excel}
        if path.suffix == ".json":
            whole.to_json(path, orient="records")
        else:
            writers[path.suffix](path, index=False)


def by_invoice(lines):
    """A record for each invoice, with a list of its lines."""
    own, lines = ["CustomerID", "InvoiceNo", "y"], lines.sort_values("InvoiceNo")
    firsts = np.flatnonzero(~lines.InvoiceNo.duplicated())
    items = pa.Table.from_pandas(lines.drop(columns=own), preserve_index=False).to_struct_array().combine_chunks()
    records = pa.Table.from_pandas(lines[own].iloc[firsts], preserve_index=False)
    return records.append_column("lines", pa.ListArray.from_arrays([*firsts, len(lines)], items))


def load(path):
    """Seconds, and the growth of peak memory in MB."""
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    element = "lines" if "nested" in path.name else None
    task = Table(path=path, example="CustomerID", member="InvoiceNo", element=element, target="y")
    loading.load(task, np.random.default_rng(0))
    return time.perf_counter() - started, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def main(formats):
    if "STUDY_DATA" not in os.environ:
        print("STUDY_DATA is not set, so no table was timed.")
        return
    print("| Format | Seconds | MB | Ten times the rows: time | memory |\n|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as apart:
        for name in formats or FORMATS:
            found = []
            for copies in (1, 10):
                with tempfile.TemporaryDirectory() as scratch:
                    apart.submit(write, Path(scratch, f"lines.{name}"), copies).result()
                    found.append(apart.submit(load, Path(scratch, f"lines.{name}")).result())
            cells = (*found[0], *np.divide(found[1], found[0]))
            print("| {} | {:.1f} | {:.0f} | {:.1f}x | {:.1f}x |".format(name, *cells), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", help=f"any of {FORMATS} (default: all)")
    main(parser.parse_args().formats)
