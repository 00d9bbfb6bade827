"""One launch on a claimed folder: bring the record up to the plan, and the views up to the record."""

import os
import shlex
import sys
from pathlib import Path

from rich.console import Console

from study.analysis.summary import Summary, analyse
from study.compute import locating
from study.config.plan import Plan
from study.console import command, display
from study.console.progress import Progress
from study.outputs import predictions_file, result_tables
from study.outputs.updater import REPORT, Views
from study.record.store import Record
from study.search.scheduler import Search


def run(root: Path, plan: Plan, address: str | None, tracking_uri: str | None) -> int:
    """Returns the exit code."""
    console, record = display.make_console(), Record(root, create=True)
    search, cluster = Search(plan, record), locating.cluster(address)
    with Views(record, tracking_uri) as views:
        views.catch_up()
        if search.done:
            console.print(f"The study in {root} is finished; {_extension(search)} extends it.", soft_wrap=True)
        else:
            _train(search, views, cluster, console)
        analyses, views.interrupted = analyse(record), not search.done
        result_tables.write(record, analyses)
        predictions_file.write(record, analyses)
        if search.done:
            from study.outputs.html import page  # slow to import, so not before the first trial

            page.write(record, analyses)
            views.send_report()

    if not search.done:
        console.print("Interrupted. The same command resumes the study.")
        return command.INTERRUPTED
    display.show_leaderboard(console, analyses)
    if _cut_short(search):
        console.print(f"\nThe time budget ended the search early; {_extension(search)} goes on with it.")
    console.print(f"\nReport: {root / REPORT}", soft_wrap=True)
    files = (root / name for name in ("summary.csv", "trials.csv", predictions_file.FILE))
    console.print(f"Tables: {', '.join(str(file) for file in files if file.exists())}", soft_wrap=True)
    console.print(f"Browse: {_command('ui', root)}", soft_wrap=True)
    task = ["--task", next(iter(plan.datasets))] * (len(plan.datasets) > 1)
    console.print(f"Predict: {_command('predict', root, 'DATA', *task)}", soft_wrap=True)
    failures = [_failure(record, row) for analysis in analyses for row in analysis.summaries if not row.exported]
    for line in [*failures, *views.complaints]:
        print(line, file=sys.stderr)
    return 1 if failures or views.feeds[0] in views.behind else 0


def _train(search: Search, views: Views, cluster: str | None, console: Console) -> None:
    plan, root = search.plan, search.record.root
    earlier = sum(run.finished for run in search.record.runs())
    if not earlier:
        display.show_tasks(console, plan)
    display.show_skipped(console, plan)
    opening = f"Resuming after {earlier} trainings" if earlier else "Starting"
    console.print(f"{opening}: {len(plan.spaces)} pairs, {search.trials} trials each, in {root}", soft_wrap=True)
    console.print(f"To watch in MLflow: {_command('ui', root)}", soft_wrap=True)

    from study.compute import tuning  # a finished study needs no Ray
    from study.compute.capacity import Capacity
    from study.compute.connection import connected

    with connected(cluster, plan.spec.code):
        capacity = Capacity(plan.spec.resources.gpus_per_trial, cluster, console.print)
        progress = Progress(search, console, lambda: capacity.slots)
        search.watchers = [views, progress]
        with progress.shown():
            tuning.run(search, capacity)


def _cut_short(search: Search) -> bool:
    return any(len(trials) < search.trials for trials in search.record.trials.values())


def _extension(search: Search) -> str:
    return "a larger --minutes" if _cut_short(search) else f"--trials above {search.trials}"


def _failure(record: Record, result: Summary) -> str:
    searches = record.manifest.searches(result.pair)
    runs = [run for search in searches if not record.winner(search) for run in record.trials[search]]
    runs = runs or [run for run in result.runs if run.meets_test_data and run.outcome.error]
    last, kind = runs[-1], "final run" if runs[-1].final else "trial"
    return f"{last.pair}: every {kind} failed or diverged; the last: {last.outcome.error}"


def _command(name: str, root: Path, *arguments: str) -> str:
    python = Path(sys.executable)
    if python.is_relative_to(Path.cwd()):
        python = python.relative_to(Path.cwd())
    return shlex.join([str(python), "-m", f"study.{name}", os.fspath(root), *arguments])
