"""Put finished studies' tables into docs/results.md, each between the marks that bear its name."""

import re
import sys
from pathlib import Path

from study.analysis.summary import analyse
from study.outputs.html import paper_scores
from study.outputs.html.grid import Grid
from study.outputs.html.task_data import TaskData
from study.record.store import Record
from trainables.learners import built_in_name
from trainables.targets.metrics import METRICS

PAGE = Path(__file__).parents[1] / "docs/results.md"


def against_the_paper(tasks):
    """A cell matches if the paper's figure, of three decimals, is no better than the best end of our interval."""
    cells, short = 0, {}
    for task in tasks:
        sign, figures = METRICS[task.metric].sign, paper_scores.figures(task.entry.options)
        for model, row in task.summaries.items():
            if (figure := figures.get(built_in_name(task.record.manifest.models[model]))) is not None:
                cells += 1
                if max(sign * end for end in row.interval("test")) < sign * figure - 0.0005:
                    short.setdefault(task.task, []).append(f"`{model}`")
    if not cells:
        return ""
    if not short:
        return " We match or beat the paper in every cell that it gives."
    matched = f"{cells - sum(map(len, short.values()))} of its {cells} cells"
    places = "; ".join(f"on `{task}` with {', '.join(sorted(models))}" for task, models in short.items())
    return f" We match or beat the paper in {matched}. We fall short {places}."


def counted(number, noun):
    return f"{number} {noun}{'s' * (number != 1)}"


def section(record):
    manifest, budget, tasks = record.manifest, record.manifest.budget, list(map(TaskData, analyse(record)))
    grid = Grid.of(tasks)
    table = grid.markdown().replace(f"\n{grid.note}\n", "")
    minutes = sum(run.outcome.seconds for run in record.runs()) / 60
    trials, seeds = counted(max(map(len, record.trials.values())), "trial"), counted(budget.seeds, "seed")
    spent = f"{trials} of at most {budget.epochs} epochs and {seeds}"
    return f"{table}\n`{manifest.name}` had {spent}, in {minutes:.0f} core minutes.{against_the_paper(tasks)}\n"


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
