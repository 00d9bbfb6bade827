"""Predict for new data with a model that a study exported."""

import argparse
import sys
import warnings
from pathlib import Path

from study.console import command
from study.outputs import export
from study.outputs.spreadsheet import write_csv
from trainables.errors import InputError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m study.predict", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a study folder, or one file from its models/")
    parser.add_argument("data", type=Path, metavar="DATA", help="a file of the study's form; targets are not needed")
    parser.add_argument(
        "--targets",
        type=Path,
        metavar="FILE",
        help="the second table, if the study's `targets` file gave it examples, members or attributes",
    )
    parser.add_argument("--task", metavar="NAME", help="needed if the study has several")
    parser.add_argument("--model", metavar="NAME", help="default: the task's recommended model")
    parser.add_argument("--out", type=Path, default=Path("predictions.csv"), help="default: %(default)s")
    reading = parser.add_argument_group("where DATA leaves it open")
    reading.add_argument("--sheet")
    reading.add_argument("--encoding")
    reading.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    reading.add_argument("--dayfirst", action=argparse.BooleanOptionalAction)
    reading.add_argument("--yearfirst", action="store_true", default=None)
    arguments = parser.parse_args()

    path, out = export.find(arguments.folder, arguments.task, arguments.model), arguments.out
    inputs = [given for given in (arguments.data, arguments.targets, path) if given]
    for missing in (given for given in inputs if not given.exists()):
        raise InputError(f"no file at {missing}")
    if out.is_dir() or (out.exists() and any(map(out.samefile, inputs))):
        raise InputError(f"--out {out} is a folder or an input; name another file")

    from trainables.predictor import Predictor  # It is slow to import, so the checks come first.

    dialect = {name: getattr(arguments, name) for name in ("sheet", "encoding", "decimal", "dayfirst", "yearfirst")}
    with warnings.catch_warnings(record=True) as notes:
        predictor = Predictor(path)
        table = predictor.predict(arguments.data, arguments.targets, **dialect)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_csv(out, list(table.columns), table.itertuples(index=False))
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from error
    for note in notes:
        print(note.message, file=sys.stderr)
    header = predictor.header
    if table.attrs["unused"]:
        print(f"Columns that the model does not use: {', '.join(table.attrs['unused'])}")
    print(f"{len(table):,} predictions by {header.model} for {header.task} are in {out}")
    if header.test_score is not None:
        whose = "Its" if len(header.params) == 1 else "Its cross-validated"
        print(f"{whose} test {header.signature.target.metric} was {header.test_score:.4g}")
    return 0


if __name__ == "__main__":
    command.run(main)
