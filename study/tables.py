"""trials.csv and summary.csv, made from the record."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from study.search import Search
from trainables.files import building

_SUMMARY = (
    *("test_mean", "test_std", "constant_baseline", "size_baseline", "accuracy", "correlation"),
    *("permutation_variance", "permutation_variance_averaged", "permutation_variance_elements"),
    *("permutation_variance_members", "flip_share", "mae", "mse", "standard_error", "val_score", "cost", "seeds"),
)


def write(search: Search) -> None:
    """Finished trials and finished pairs only."""
    record = search.record
    params = list(dict.fromkeys(key for space in search.plan.spaces.values() for key in space))
    trials = (
        {
            **run.pair._asdict(),
            **run.settings,
            **vars(run.outcome),
            "trial": run.trial,
            "epochs": len(run.outcome.curve),
            "cost": run.outcome.metrics.get("cost"),
            "seed": run.seed,
        }
        for run in record.runs()
        if run.finished and not run.final
    )
    results = ["val_score", "epochs", "train_seconds", "seconds", "cost", "seed", "error"]
    _write(record.root / "trials.csv", ["task", "model", "trial", "state", *params, *results], trials)
    pairs = (
        {
            **summary.pair._asdict(),
            **summary.numbers,
            **({**summary.winner.settings, "trial": summary.winner.trial} if summary.winner else {}),
            "metric": summary.metric,
            "verdict": summary.verdict,
        }
        for summary in search.summaries()
    )
    _write(record.root / "summary.csv", ["task", "model", "metric", *_SUMMARY, "verdict", "trial", *params], pairs)


def _write(path: Path, columns: list[str], rows: Iterable[dict[str, Any]]) -> None:
    with building(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def _as_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
