"""One launch on a claimed folder: bring the record up to the plan, and the views up to the record."""

import json
import os
import shlex
import sys
from functools import cache
from pathlib import Path

from rich.console import Console

from study import display, tables
from study.plan import Plan
from study.progress import Progress
from study.record import Record
from study.search import Search
from study.tracking.feed import Feed
from trainables.baselines import baselines

INTERRUPTED = 130


def run(root: Path, plan: Plan, address: str | None, console: Console) -> int:
    """Returns the exit code."""
    search = Search(Record(root, plan), cache(lambda task: baselines(plan.datasets[task])))
    feed = Feed(root, {task: _facts(plan, task) for task in plan.datasets})
    try:
        for finished in (run for run in search.record.runs() if run.finished):
            feed.run_changed(finished)
        for summary in search.summaries():
            feed.pair_finished(summary)
        if search.done:
            console.print(
                f"The study in {root} is finished, with {search.trials} trials per pair; --trials extends it."
            )
        else:
            _train(search, feed, address, console)
    finally:
        tables.write(search)
        mirrored = feed.close()

    if not search.done:
        console.print("Interrupted. The same command resumes the study.")
        return INTERRUPTED
    display.show_leaderboard(console, search.summaries())
    console.print(f"\nTables: {root / 'summary.csv'}, {root / 'trials.csv'}", soft_wrap=True)
    console.print(f"Browse: {_ui_command(root)}", soft_wrap=True)
    problems = _failures(search)
    if not mirrored:
        problems.append(f"MLflow is not up to date; see {feed.log}. The same command tries again.")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


def _train(search: Search, feed: Feed, address: str | None, console: Console) -> None:
    plan, root = search.plan, search.record.root
    display.show_skipped(console, plan)
    earlier = sum(run.finished for run in search.record.runs())
    opening = f"Resuming after {earlier} trainings" if earlier else "Starting"
    console.print(f"{opening}: {len(plan.spaces)} pairs, {search.trials} trials each, in {root}", soft_wrap=True)
    console.print(f"To watch in MLflow: {_ui_command(root)}", soft_wrap=True)

    from study.compute import tuning  # a finished study needs no Ray
    from study.compute.connection import connected

    with connected(address, plan.spec.hardware.gpus_per_trial, plan.spec.code) as room:
        progress = Progress(search, console, room.slots)
        search.watchers = [feed, progress]
        with progress.shown():
            tuning.run(search, room)


def _facts(plan: Plan, task: str) -> dict[str, str]:
    entry, data, budget = plan.spec.tasks[task], plan.datasets[task], plan.spec.budget
    options = {f"task.{key}": json.dumps(value)[:500] for key, value in {"kind": entry.kind, **entry.options}.items()}
    limits = {"epochs": budget.epochs, "patience": budget.patience, "study_seed": budget.seed}
    return {"metric": data.metric, "data": data.fingerprint(), **options, **{k: str(v) for k, v in limits.items()}}


def _failures(search: Search) -> list[str]:
    lines = []
    for pair in (summary.pair for summary in search.summaries() if summary.verdict == "failed"):
        last = (search.finals(pair) or search.record.trials[pair])[-1]
        kind = "final run" if last.final else "trial"
        lines.append(f"{pair}: every {kind} failed or diverged; the last: {last.outcome.error}")
    return lines


def _ui_command(root: Path) -> str:
    python = Path(sys.executable)
    if python.is_relative_to(Path.cwd()):
        python = python.relative_to(Path.cwd())
    return shlex.join([str(python), "-m", "study.ui", os.fspath(root)])
