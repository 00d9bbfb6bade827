"""Putting the report together."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from study.analysis.summary import Analysis, analyse
from study.outputs.html import REPORT, answer, charts, formats, grid, methods, plots, prediction_charts
from study.outputs.html.task_data import TaskData
from study.record import folder
from study.record.runs import Run
from study.record.store import Record
from trainables.storage import building


def write(record: Record, analyses: list[Analysis] | None = None) -> Path:
    """Write report.html, table.md and table.tex, and return the path of the first."""
    tasks = list(map(TaskData, analyses or analyse(record)))
    table, runs = grid.Grid.of(tasks), [run for run in record.runs() if run.finished]
    failures: dict[tuple[str, str, str, str], list[Run]] = defaultdict(list)
    for run in runs:
        if run.outcome.error:
            failures[run.pair.task, run.pair.model, run.outcome.state, run.outcome.error[:400]].append(run)
    searches = [search for task in tasks for result in task.analysis.table.results.values() for search in result]
    environment = Environment(
        loader=PackageLoader("study.outputs.html"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "score": formats.score,
        "number": formats.number,
        "difference": formats.difference,
        "amount": formats.count,
        "settings": formats.settings,
    }
    page = environment.get_template(REPORT).render(
        manifest=record.manifest,
        runs=runs,
        sections=[(task, answer.answer(task), _charts(task)) for task in tasks],
        finished=sum(len(task.summaries) for task in tasks),
        missing=sum(len(task.analysis.waiting) for task in tasks),
        written=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        resume=folder.resume_command(record.root, record.manifest),
        table=table,
        failures=failures,
        seeds=sorted({len(search.with_purpose("final")) for search in searches if search.winner}),
        colour=plots.colour,
        methods=methods.methods,
        plotly=get_plotlyjs(),
    )
    for name, text in {"table.md": table.markdown(), "table.tex": table.latex(), REPORT: page}.items():
        with building(record.root / name) as partial:
            partial.write_text(text, encoding="utf-8")
    return record.root / REPORT


def _charts(task: TaskData) -> dict[str, list[plots.Chart]]:
    groups = {"Test predictions": prediction_charts.charts(task), "Cost, order and search": charts.charts(task)}
    return {heading: found for heading, found in groups.items() if found}
