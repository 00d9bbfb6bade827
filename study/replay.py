"""Train one run of a study again in this process, without Ray, and compare it with the record."""

import argparse
from pathlib import Path

from study.config import plan, spec
from study.config.plan import Pair
from study.console import command
from study.record import folder
from trainables.errors import InputError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m study.replay", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a study folder")
    parser.add_argument("task")
    parser.add_argument("model")
    parser.add_argument("trial", type=int)
    parser.add_argument("--fold", type=int, help="under cross-validation")
    parser.add_argument("--final", type=int, metavar="SEED", help="a final run of that trial, counted from 0")
    parser.add_argument("--study", help="the study file (default: where it was at the last launch)")
    arguments = parser.parse_args()
    source = arguments.study or folder.read_manifest(arguments.folder).source
    if not source:
        raise InputError(f"{arguments.folder} was launched from Python; give --study a file with the same settings")
    planned = folder.check(arguments.folder, plan.make(spec.read(source)))

    from study.record.store import Record  # The libraries take seconds to import, so the checks come first.
    from study.search.recipes import recipe
    from trainables.data.preprocessing import prepare
    from trainables.runtime import configure_process

    record, pair = Record(arguments.folder), Pair(arguments.task, arguments.model, arguments.fold)
    wanted = (pair, arguments.trial, arguments.final)
    finished = (run for run in record.runs() if run.finished and run.kind in ("trial", "final"))
    run = next((run for run in finished if (run.pair, run.trial, run.repeat) == wanted), None)
    if run is None:
        raise InputError(f"{arguments.folder} has no such finished run of {pair}; trials.csv lists those that it has")
    if pair.without_fold not in planned.spaces:
        raise InputError(f"{source} no longer lists {pair.without_fold}; give --study a file that does")

    configure_process()
    task = prepare(planned.datasets[pair.task].fold(pair.fold))
    training = planned.spec.models[pair.model].learner.start(task, recipe(planned, record, run))
    outcome, recorded = training.outcome, run.outcome
    while outcome.state == "running" and not (recorded.state == "pruned" and len(outcome.curve) == len(recorded.curve)):
        training.advance(run.is_tested)
        if outcome.state != "diverged":
            print(f"epoch {len(outcome.curve)}:", ", ".join(f"{k} {v:.6g}" for k, v in outcome.curve[-1].items()))
    same = (outcome.val_score, len(outcome.curve)) == (recorded.val_score, len(recorded.curve)) and all(
        then.items() <= now.items()  # A later release may measure more.
        for now, then in zip([outcome.metrics, *outcome.curve], [recorded.metrics, *recorded.curve], strict=True)
    )
    print(f"{run.name}: " + ("every number is as recorded" if same else "the numbers differ from the record"))
    if not same:
        print("It ran with", ", ".join(f"{name} {version}" for name, version in run.versions.items()))
    return 0 if same else 1


if __name__ == "__main__":
    command.run(main)
