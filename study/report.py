"""Write a study's report from what it has finished so far."""

import argparse
from contextlib import suppress
from pathlib import Path

from study.console import command
from study.outputs import BEHIND
from study.record import folder
from trainables.errors import InputError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m study.report", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a study folder")
    root = parser.parse_args().folder
    folder.read_manifest(root)

    from study.analysis.summary import analyse  # The libraries take seconds to import, so the check comes first.
    from study.outputs import export, updater
    from study.outputs.html import page
    from study.record.store import Record

    try:
        if (root / BEHIND).exists():  # Unless a launch is at work, one was killed, and left older files.
            with suppress(folder.Unavailable), folder.locked(root):
                record = Record(root)
                analyses = analyse(record)
                updater.write_files(record, analyses, report=False)
                for summary in (summary for analysis in analyses for summary in analysis.summaries):
                    export.export(record, summary)
        print(page.write(Record(root)))
    except OSError as error:
        raise InputError(f"{error.filename or root}: {error.strerror}") from error
    return 0


if __name__ == "__main__":
    command.run(main)
