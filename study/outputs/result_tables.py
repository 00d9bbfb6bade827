"""trials.csv, summary.csv and, where a task has several targets, target_scores.csv."""

from collections.abc import Iterable
from typing import Any

from study.analysis.summary import Analysis
from study.config import result_columns
from study.outputs.spreadsheet import write_csv
from study.record.store import Record

SUMMARY, TRIALS, TARGET_SCORES = "summary.csv", "trials.csv", "target_scores.csv"
Rows = tuple[list[str], list[list[Any]]]  # the names of the columns, and the rows


def trial_rows(record: Record) -> Rows:
    """Return a row for each finished trial."""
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
        if run.finished and run.is_trial
    )
    return _in_columns(["task", "model", "trial", "state", *_setting_columns(record), *result_columns.TRIAL], rows)


def summary_rows(record: Record, analyses: list[Analysis]) -> Rows:
    """Return a row for each finished pair, in the order in which the pairs entered the study."""
    rows = {
        row.pair: {
            **row.pair._asdict(),
            **row.numbers,
            **row.settings,
            "trial": row.trial,
            "metric": row.metric,
            "verdict": row.verdict,
            "recommended": row.recommended,
            "notes": " ".join(row.remarks) or None,
        }
        for analysis in analyses
        for row in analysis.summaries
    }
    names = ["task", "model", "metric", *result_columns.SUMMARY, "verdict", "trial", *_setting_columns(record)]
    ordered = (rows[pair] for pair in record.manifest.spaces if pair in rows)
    return _in_columns([*names, *result_columns.SUMMARY_AFTER_SETTINGS], ordered)


def write(record: Record, analyses: list[Analysis]) -> None:
    write_csv(record.root / TRIALS, *trial_rows(record))
    names, rows = summary_rows(record, analyses)
    place = names.index("recommended")
    for row in rows:
        row[place] = "true" if row[place] else "false"
    write_csv(record.root / SUMMARY, names, rows)
    by_target = [
        [analysis.task, model, name, analysis.metric, *interval, count]
        for analysis in analyses
        for model in analysis.ranking
        for name, (interval, count) in analysis.by_target(model).items()
    ]
    if by_target:
        columns = ["task", "model", "target_name", "metric", "score", "low", "high", "examples"]
        write_csv(record.root / TARGET_SCORES, columns, by_target)


def _setting_columns(record: Record) -> list[str]:
    names = list(dict.fromkeys(name for space in record.manifest.spaces.values() for name in space))
    return ["fold", *names] if any(task.folds for task in record.manifest.tasks.values()) else names


def _in_columns(names: list[str], rows: Iterable[dict[str, Any]]) -> Rows:
    return names, [[row.get(name) for name in names] for row in rows]
