"""Write a study's report from what it has finished so far."""

import argparse
from pathlib import Path

from study.console import command
from study.record import folder
from trainables.errors import InputError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m study.report", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a study folder")
    root = parser.parse_args().folder
    folder.manifest(root)

    from study.outputs.html import page
    from study.record.store import Record  # after the check, since the libraries take seconds to import

    try:
        print(page.write(Record(root)))
    except OSError as error:
        raise InputError(f"{error.filename or root}: {error.strerror}") from error
    return 0


if __name__ == "__main__":
    command.run(main)
