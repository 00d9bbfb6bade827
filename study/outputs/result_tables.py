"""trials.csv and summary.csv, made from the record."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from study.outputs.spreadsheet import write_csv

if TYPE_CHECKING:
    from study.analysis.summary import Analysis
    from study.record.store import Record

Table = tuple[list[str], list[list[Any]]]  # the columns, and the rows
_SUMMARY = (
    *("test_mean", "test_std", "constant_baseline", "size_baseline", "accuracy", "correlation"),
    *("permutation_variance", "permutation_variance_averaged", "permutation_variance_elements"),
    *("permutation_variance_members", "flip_share", "balanced_accuracy", "auroc", "mae", "mse"),
    *("standard_error", "val_score", "cost", "seeds"),
)
_ANALYSIS = (
    *("recommended", "test_low", "test_high", "nested_mean", "nested_low", "nested_high"),
    *("average_precision", "log_loss", "poisson", "exported_score", "selection_score", "failed_seeds"),
    *(f"{other}_difference{end}" for other in ("constant", "size", "recommended") for end in ("", "_low", "_high")),
    "notes",
)
_TRIAL = ("val_score", "epochs", "train_seconds", "seconds", "cost", "seed", "error")
# No hyperparameter may have one of these names.
RESULTS = {"task", "model", "fold", "trial", "state", "metric", "verdict", *_SUMMARY, *_ANALYSIS, *_TRIAL}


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


def of_summaries(record: "Record", analyses: list["Analysis"]) -> Table:
    """Finished pairs only, in the order of the study file."""
    rows = {
        row.pair: {
            **(row.winner.pair if row.winner else row.pair)._asdict(),
            **row.numbers,
            **({**row.winner.settings, "trial": row.winner.trial} if row.winner else {}),
            "metric": row.metric,
            "verdict": row.verdict,
            "recommended": row.recommended,
            "notes": " ".join([*row.notes.values(), *analysis.caveats]) or None,
        }
        for analysis in analyses
        for row in analysis.summaries
    }
    columns = ["task", "model", "metric", *_SUMMARY, "verdict", "trial", *_searched(record), *_ANALYSIS]
    return _table(columns, (rows[pair] for pair in record.manifest.spaces if pair in rows))


def write(record: "Record", analyses: list["Analysis"]) -> None:
    write_csv(record.root / "trials.csv", *of_trials(record))
    columns, rows = of_summaries(record, analyses)
    place = columns.index("recommended")
    for row in rows:
        row[place] = "true" if row[place] else "false"
    write_csv(record.root / "summary.csv", columns, rows)


def _searched(record: "Record") -> list[str]:
    folded = any(task.folds for task in record.manifest.tasks.values())
    return ["fold"] * folded + list(dict.fromkeys(key for space in record.manifest.spaces.values() for key in space))


def _table(columns: list[str], rows: Iterable[dict[str, Any]]) -> Table:
    return columns, [[row.get(column) for column in columns] for row in rows]
