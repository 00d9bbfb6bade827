"""trials.csv and summary.csv, made from the record."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from study.spreadsheet import write_csv

if TYPE_CHECKING:
    from study.record import Record
    from study.summary import Summary

Table = tuple[list[str], list[list[Any]]]  # the columns, and the rows
_SUMMARY = (
    *("test_mean", "test_std", "constant_baseline", "size_baseline", "accuracy", "correlation"),
    *("permutation_variance", "permutation_variance_averaged", "permutation_variance_elements"),
    *("permutation_variance_members", "flip_share", "balanced_accuracy", "auroc", "mae", "mse"),
    *("standard_error", "val_score", "cost", "seeds"),
)
_TRIAL = ("val_score", "epochs", "train_seconds", "seconds", "cost", "seed", "error")
RESULTS = {"task", "model", "fold", "trial", "state", "metric", "verdict", *_SUMMARY, *_TRIAL}  # no hyperparameter's


def of_trials(record: "Record") -> Table:
    """Finished trials only."""
    rows = (
        {
            **run.pair._asdict(),
            **vars(run.outcome),
            **run.settings,
            "trial": run.trial,
            "epochs": len(run.outcome.curve),
            "cost": run.outcome.metrics.get("cost"),
            "seed": run.seed,
        }
        for run in record.runs()
        if run.finished and not run.final
    )
    return _table(["task", "model", "trial", "state", *_searched(record), *_TRIAL], rows)


def of_summaries(record: "Record", summaries: list["Summary"]) -> Table:
    rows = (
        {
            **(row.winner.pair if row.winner else row.pair)._asdict(),
            **row.numbers,
            **({**row.winner.settings, "trial": row.winner.trial} if row.winner else {}),
            "metric": row.metric,
            "verdict": row.verdict,
        }
        for row in summaries
    )
    return _table(["task", "model", "metric", *_SUMMARY, "verdict", "trial", *_searched(record)], rows)


def write(record: "Record", summaries: list["Summary"]) -> None:
    write_csv(record.root / "trials.csv", *of_trials(record))
    write_csv(record.root / "summary.csv", *of_summaries(record, summaries))


def _searched(record: "Record") -> list[str]:
    folded = any(task.folds for task in record.outline.tasks.values())
    return ["fold"] * folded + list(dict.fromkeys(key for space in record.outline.spaces.values() for key in space))


def _table(columns: list[str], rows: Iterable[dict[str, Any]]) -> Table:
    return columns, [[row.get(column) for column in columns] for row in rows]
