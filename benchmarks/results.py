"""Put finished studies' tables into docs/results.md, each between the marks that bear its name."""

import re
import sys
from pathlib import Path

from study.analysis.summary import analyse
from study.outputs.html.grid import Grid
from study.outputs.html.task_data import TaskData
from study.record.store import Record

PAGE = Path(__file__).parents[1] / "docs/results.md"


def section(record):
    manifest, budget = record.manifest, record.manifest.budget
    grid = Grid.of(list(map(TaskData, analyse(record))))
    table = grid.markdown().replace(f"\n{grid.note}\n", "")
    minutes = sum(run.outcome.seconds for run in record.runs()) / 60
    spent = f"{max(map(len, record.trials.values()))} x at most {budget.epochs} epochs"
    return f"{table}\n`{manifest.name}`: trials {spent}; {budget.seeds} seeds; {minutes:.0f} core minutes.\n"


def main(folders):
    text = PAGE.read_text()
    for record in map(Record, map(Path, folders)):
        marks = re.search(rf"(?s)<!-- {re.escape(record.manifest.name)} -->\n(.*?)<!-- end -->", text)
        if not marks:
            sys.exit(f"{PAGE} has no lines <!-- {record.manifest.name} --> and <!-- end -->")
        text = f"{text[: marks.start(1)]}\n{section(record)}\n{text[marks.end(1) :]}"
    PAGE.write_text(text)


if __name__ == "__main__":
    main(sys.argv[1:])
