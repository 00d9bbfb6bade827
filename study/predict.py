"""Predict for new data with a model that a study exported, and explain the predictions."""

import argparse
import sys
import warnings
from pathlib import Path

from study.console import command, model_arguments
from study.outputs import heat_maps
from study.outputs.spreadsheet import write_frame


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m study.predict", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a study folder, or one file from its models/")
    targets = "the second table, if the study's `targets` file gave it examples, members or attributes"
    model_arguments.add(parser, "predictions.csv", targets)
    parser.add_argument("--explain", type=Path, metavar="FILE", help="also write each element's contribution")
    parser.add_argument("--heat-maps", type=Path, metavar="DIR", help="also draw them, a picture for each example")
    arguments = parser.parse_args()
    path = model_arguments.model_path(arguments, {"--out": arguments.out, "--explain": arguments.explain})

    from trainables.predictor import Predictor  # It is slow to import, so the checks come first.

    with warnings.catch_warnings(record=True) as notes:
        predictor = Predictor(path)
        data = predictor.read(arguments.data, arguments.targets, **model_arguments.dialect(arguments))
        if arguments.heat_maps:
            heat_maps.require_coordinates(data.origins.coordinates is not None)
        table = predictor.predictions(data)
    write_frame(arguments.out, table)
    for note in notes:
        print(note.message, file=sys.stderr)
    header = predictor.header
    if table.attrs["unused"]:
        print(f"Columns that the model does not use: {', '.join(table.attrs['unused'])}")
    print(f"{len(table):,} predictions by {header.model} for {header.task} are in {arguments.out}")
    if header.test_score is not None:
        whose = "Its" if len(header.params) == 1 else "Its cross-validated"
        print(f"{whose} test {header.signature.target.metric} was {header.test_score:.4g}")

    if arguments.explain or arguments.heat_maps:
        elements = predictor.contributions(data)
        if arguments.explain:
            write_frame(arguments.explain, elements)
            print(f"{len(elements):,} contributions are in {arguments.explain}")
        if arguments.heat_maps:
            print(f"{len(heat_maps.draw(elements, arguments.heat_maps)):,} heat maps are in {arguments.heat_maps}")
    return 0


if __name__ == "__main__":
    command.run(main)
