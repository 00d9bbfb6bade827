"""Run a study, resume it, or extend it."""

import argparse
from dataclasses import replace
from pathlib import Path

from search_spaces import PRESETS
from study import command, display, folder, plan, spec
from trainables.errors import InputError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m study.launch", description=__doc__)
    presets = ", ".join(PRESETS)
    parser.add_argument("study", nargs="?", default="quick", help=f"a study file or a preset ({presets})")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the study folder (default: runs/NAME)")
    parser.add_argument("--trials", type=int, metavar="N", help="trials per model-task pair, in place of the file's")
    parser.add_argument("--address", metavar="RAY", help="a running Ray cluster (default: start Ray on this machine)")
    parser.add_argument("--dry-run", action="store_true", help="show the pairs, spaces and budget, and stop")
    arguments = parser.parse_args()

    wanted = spec.read(arguments.study)
    if arguments.trials is not None:
        if not 1 <= arguments.trials <= spec.MOST:
            raise InputError(f"--trials must be between 1 and {spec.MOST:,}, not {arguments.trials}")
        wanted = replace(wanted, budget=wanted.budget.model_copy(update={"trials": arguments.trials}))
    root, planned = arguments.out or Path("runs", wanted.name), plan.make(wanted)
    console = display.make_console()
    if arguments.dry_run:
        display.show_plan(console, folder.check(root, planned))
        return 0
    with folder.claim(root, planned) as claimed:
        from study import driver  # after every check, since the libraries take seconds to import

        return driver.run(root, claimed, arguments.address, console)


if __name__ == "__main__":
    command.run(main)
