"""Score a study's model on new labelled data, such as another hospital's cohort."""

import argparse
import sys
import warnings
from pathlib import Path

from study.console import command, model_arguments
from study.outputs.spreadsheet import write_frame


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m study.evaluate", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a study folder")
    model_arguments.add(parser, "scores.csv", "the second table, if the study had its targets in one")
    arguments = parser.parse_args()
    path = model_arguments.model_path(arguments, {"--out": arguments.out})

    from study.analysis import external  # It is slow to import, so the checks come first.

    with warnings.catch_warnings(record=True) as notes:
        dialect = model_arguments.dialect(arguments)
        scores = external.evaluate(arguments.folder, path, arguments.data, arguments.targets, dialect)
    write_frame(arguments.out, scores)
    for note in notes:
        print(note.message, file=sys.stderr)

    table = command.make_table("metric", "score", "95% interval", "examples")
    for row in (scores[scores.target_name.isna()] if "target_name" in scores else scores).itertuples():
        table.add_row(str(row.metric), f"{row.score:#.4g}", f"{row.low:#.4g} to {row.high:#.4g}", f"{row.examples:,}")
    console = command.make_console()
    console.print(table)
    for line in [*scores.attrs["notes"], f"The scores of {scores.model.iloc[0]} are in {arguments.out}"]:
        console.print(line, soft_wrap=True)
    return 0


if __name__ == "__main__":
    command.run(main)
