"""Putting the report together."""

from collections import defaultdict
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from study.analysis.summary import Analysis, analyse
from study.outputs.html import answer, charts, formats, grid
from study.outputs.html.evidence import Evidence
from study.outputs.updater import REPORT
from study.record.runs import Run
from study.record.store import Record
from trainables.storage import building


def write(record: Record, analyses: list[Analysis] | None = None) -> Path:
    """Write report.html, table.md and table.tex, and give the path of the first."""
    tasks = list(map(Evidence, analyses or analyse(record)))
    table, runs = grid.Grid.of(tasks), [run for run in record.runs() if run.finished]
    failures: dict[tuple[str, str, str, str], list[Run]] = defaultdict(list)
    for run in runs:
        if run.outcome.error:
            failures[run.pair.task, run.pair.model, run.outcome.state, run.outcome.error[:400]].append(run)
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
        sections=[(task, answer.verdict(task), charts.charts(task)) for task in tasks],
        finished=all(len(task.summaries) == len(task.trials) for task in tasks),
        table=table,
        failures=failures,
        colour=charts.colour,
        plotly=get_plotlyjs(),
    )
    for name, text in {"table.md": table.markdown(), "table.tex": table.latex(), REPORT: page}.items():
        with building(record.root / name) as partial:
            partial.write_text(text, encoding="utf-8")
    return record.root / REPORT
