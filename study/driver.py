"""One launch on a claimed folder. It trains what the record lacks, and keeps the outputs in step with the record."""

import sys
from pathlib import Path

from rich.console import Console

from study.compute import locating
from study.config.plan import Plan
from study.console import command, leaderboard, plan_display
from study.console.progress import Progress
from study.outputs import own_code
from study.outputs.mlflow import Server
from study.outputs.updater import Updater
from study.record.store import Record
from study.search.scheduler import Scheduler


def run(root: Path, plan: Plan, address: str | None, server: Server | None) -> int:
    """Return the exit code."""
    console, cluster = command.make_console(), locating.cluster(address)
    record = Record(root, plan)
    own_code.keep(root, plan.spec)
    scheduler = Scheduler(plan, record)
    plan_display.show_continuation(console, plan, record.manifest)
    with Updater(record, server) as outputs:
        outputs.catch_up()
        if scheduler.done:
            console.print(f"The study in {root} is finished; {_how_to_extend(scheduler)} extends it.", soft_wrap=True)
        else:
            _train(scheduler, outputs, cluster, console)
        outputs.interrupted = not scheduler.done
        outputs.write_files(finished=scheduler.done)

    if not scheduler.done:
        console.print("Interrupted. The same command resumes the study.")
        return command.INTERRUPTED
    leaderboard.show(console, outputs.analyses)
    if _was_cut_short(scheduler):
        console.print(f"\nThe time budget ended the search early; {_how_to_extend(scheduler)} goes on with it.")
    leaderboard.show_next_steps(console, root, outputs.analyses)
    rows = (row for analysis in outputs.analyses for row in analysis.summaries if row.pair in plan.spaces)
    failures = [row.cause for row in rows if not row.exported]
    for line in [*failures, *outputs.remarks, *outputs.complaints]:
        print(line, file=sys.stderr)
    return 1 if failures or outputs.local_feed in outputs.lagging else 0


def _train(scheduler: Scheduler, outputs: Updater, cluster: str | None, console: Console) -> None:
    plan, record = scheduler.plan, scheduler.record
    earlier = [run for run in record.runs() if run.finished]
    begun = {run.pair.task for run in earlier}
    plan_display.show_tasks(console, plan, [task for task in plan.datasets if task not in begun])
    plan_display.show_skipped(console, plan)
    verb = f"Resuming after {len(earlier)} trainings" if earlier else "Starting"
    console.print(f"{verb}: {len(plan.spaces)} pairs, {scheduler.trials} trials each, in {record.root}", soft_wrap=True)
    console.print(f"To watch in MLflow: {command.line('ui', record.root)}", soft_wrap=True)

    from study.compute import ray_tune  # Ray is slow to import, and a finished study does not need it.
    from study.compute.capacity import Capacity
    from study.compute.connection import connected

    with connected(cluster, plan.spec.code) as promise:
        capacity = Capacity(plan.spec.resources.gpus_per_trial, promise, console.print)
        progress = Progress(scheduler, console, lambda: capacity.slots)
        scheduler.watchers = [outputs, progress]
        with progress.shown():
            ray_tune.run(scheduler, capacity)


def _was_cut_short(scheduler: Scheduler) -> bool:
    return any(len(scheduler.record.trials[search]) < scheduler.trial_limit(search) for search in scheduler.searches)


def _how_to_extend(scheduler: Scheduler) -> str:
    return "a larger --minutes" if _was_cut_short(scheduler) else f"--trials above {scheduler.trials}"
