"""The table of models by tasks, for the page and as Markdown and LaTeX."""

import re
from dataclasses import dataclass

from study.analysis.predictions import BASELINES
from study.outputs.html import published
from study.outputs.html.evidence import Evidence
from study.outputs.html.formats import score

NOTE = "Test score ± its standard deviation over seeds. Bold: the recommended model."
MARKS = {
    "†": "The model was given a feature that contains the task's answer.",
    "‡": "Retraining was unstable: some seeds failed, or the winning trial's own network stands in their place.",
}
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$"},
    **{"†": r"\dag{}", "‡": r"\ddag{}"},
}


@dataclass(frozen=True)
class Cell:
    score: str = ""
    spread: str = ""
    paper: str = ""
    best: bool = False
    verdict: str = ""
    marks: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, [self.score + self.marks, self.spread, self.paper and f"({self.paper})"]))


@dataclass(frozen=True)
class Grid:
    """A row per task, since their metrics differ and their names are long."""

    columns: list[str]
    rows: dict[str, tuple[str, list[Cell]]]  # by task: its metric, and its cells

    @classmethod
    def of(cls, tasks: list[Evidence]) -> "Grid":
        models = list(tasks[0].record.manifest.models)
        rows = {}
        for task in tasks:
            reference = task.record.reference(task.task)
            floors = [Cell(score(float(reference[name]), task)) if reference else Cell() for name in BASELINES]
            rows[task.task] = (task.metric, [*floors, *(_cell(task, model) for model in models)])
        return cls(["constant", "size only", *models], rows)

    @property
    def note(self) -> str:
        cells = [cell for _, row in self.rows.values() for cell in row]
        compared = ["In brackets: the paper's figure."] if any(cell.paper for cell in cells) else []
        marks = [f"{mark} {meaning}" for mark, meaning in MARKS.items() if any(mark in cell.marks for cell in cells)]
        return " ".join([NOTE, *compared, *marks])

    def markdown(self) -> str:
        def escaped(text: object) -> str:
            return re.sub(r"([\\`*\[\]<>|&~$!@:]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", str(text))

        lines = [[escaped(name) for name in ("task", "metric", *self.columns)], ["---"] * (2 + len(self.columns))]
        for task, (metric, cells) in self.rows.items():
            lines.append([escaped(task), metric, *(f"**{cell}**" if cell.best else str(cell) for cell in cells)])
        return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{self.note}\n"

    def latex(self) -> str:
        def escaped(text: object) -> str:
            return str(text).translate(str.maketrans(_LATEX))

        head = " & ".join(map(escaped, ("task", "metric", *self.columns)))
        lines = [
            f"% {self.note.replace('±', '+-')}",
            rf"\begin{{tabular}}{{ll{'r' * len(self.columns)}}}",
            r"\hline",
            rf"{head} \\",
            r"\hline",
        ]
        for task, (metric, cells) in self.rows.items():
            shown = (rf"\textbf{{{escaped(cell)}}}" if cell.best else escaped(cell) for cell in cells)
            lines.append(" & ".join([escaped(task), escaped(metric), *shown]) + r" \\")
        return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


def _cell(task: Evidence, model: str) -> Cell:
    row, figure = (
        task.summaries.get(model),
        published.figures(task.manifest.options).get(str(task.record.manifest.models[model])),
    )
    paper = "" if figure is None else f"{figure:.3f}"
    if not (row and row.exported):
        return Cell("failed" if row else "running" if model in task.trials else "skipped", paper=paper)
    mean = row.numbers["test_mean"]
    spread = f"± {score(row.numbers['test_std'], task, like=mean)}" if "test_std" in row.numbers else ""
    marks = ("†" if "aided" in row.notes else "") + ("‡" if row.notes.keys() & {"failed", "replaced"} else "")
    return Cell(score(mean, task), spread, paper, row.recommended, row.verdict, marks)
