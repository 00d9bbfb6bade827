"""One small file of order lines, to be saved in many ways."""

import numpy as np
import pandas as pd

from trainables.tasks.table import Table

_rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "customer": [f"c{i % 20}" for i in range(80)],
        "invoice": [f"i{i // 20 % 3}" for i in range(80)],
        "price": _rng.integers(100, 300_000, 80) / 100,
        "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(_rng.integers(300, size=80), "D"),
        "gift": _rng.random(80) < 0.5,
        "kind": _rng.choice(["tea", "café", "ink"], 80),
        "churned": [i % 2 for i in range(80)],
    }
)
CLEAN = FRAME.to_csv(index=False)
OPTIONS = {"example": "customer", "member": "invoice", "target": "churned"}


def load(path, content=None, **options):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Table(path=path, **OPTIONS | options).load(np.random.default_rng(0))


def write(frame, path):
    """In the format that the path's suffix names."""
    as_records = {"orient": "records", "date_format": "iso", "double_precision": 15}
    {
        ".csv": lambda: frame.to_csv(path, index=False),
        ".tsv": lambda: frame.to_csv(path, index=False, sep="\t"),
        ".json": lambda: frame.to_json(path, indent=1, **as_records),
        ".jsonl": lambda: frame.to_json(path, lines=True, **as_records),
        ".parquet": lambda: frame.to_parquet(path),
        ".xlsx": lambda: frame.to_excel(path, index=False),
    }[path.suffix]()
    return path
