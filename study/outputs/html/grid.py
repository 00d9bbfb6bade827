"""The table of models by tasks, for the page and as Markdown and LaTeX."""

import re
from dataclasses import dataclass

from study.outputs.html import paper_scores
from study.outputs.html.formats import score
from study.outputs.html.task_data import TaskData
from trainables.learners import BASELINES, built_in_name

NOTE = "Test score ± its standard deviation over seeds. Bold: the recommended model."
NOT_FINISHED = "not finished"
MARKS = {
    "†": "The model was given a feature that contains the task's answer.",
    "‡": "Retraining was unstable: some seeds failed, or the winning trial's own model stands in their place.",
}
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$"},
    **{"†": r"\dag{}", "‡": r"\ddag{}"},
}


@dataclass(frozen=True)
class Entry:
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
    rows: dict[str, tuple[str, list[Entry]]]  # by task: its metric, and its entries

    @classmethod
    def of(cls, tasks: list[TaskData]) -> "Grid":
        models = list(tasks[0].record.manifest.models)
        rows = {}
        for task in tasks:
            scores = task.analysis.baseline_scores
            baselines = [Entry(score(scores[name], task)) if scores else Entry(NOT_FINISHED) for name in BASELINES]
            rows[task.task] = (task.metric, [*baselines, *(_entry(task, model) for model in models)])
        return cls(["constant", "size only", *models], rows)

    @property
    def note(self) -> str:
        entries = [entry for _, row in self.rows.values() for entry in row]
        compared = ["In brackets: the paper's figure."] if any(entry.paper for entry in entries) else []
        marks = [
            f"{mark} {meaning}" for mark, meaning in MARKS.items() if any(mark in entry.marks for entry in entries)
        ]
        return " ".join([NOTE, *compared, *marks])

    def markdown(self) -> str:
        def escaped(text: object) -> str:
            return re.sub(r"([\\`*\[\]<>|&~$!@:]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", str(text))

        lines = [[escaped(name) for name in ("task", "metric", *self.columns)], ["---"] * (2 + len(self.columns))]
        for task, (metric, entries) in self.rows.items():
            lines.append([escaped(task), metric, *(f"**{entry}**" if entry.best else str(entry) for entry in entries)])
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
        for task, (metric, entries) in self.rows.items():
            shown = (rf"\textbf{{{escaped(entry)}}}" if entry.best else escaped(entry) for entry in entries)
            lines.append(" & ".join([escaped(task), escaped(metric), *shown]) + r" \\")
        return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


def _entry(task: TaskData, model: str) -> Entry:
    row, kind = task.summaries.get(model), built_in_name(task.record.manifest.models[model])
    figure = paper_scores.figures(task.entry.options).get(kind or "")
    paper = "" if figure is None else f"{figure:.3f}"
    if not (row and row.exported):
        state = NOT_FINISHED if model in task.analysis.waiting else "taken out" if model in task.trials else "skipped"
        return Entry("failed" if row else state, paper=paper)
    mean = row.numbers["test_mean"]
    spread = f"± {score(row.numbers['test_std'], task, like=mean)}" if "test_std" in row.numbers else ""
    marks = ("†" if "aided" in row.notes else "") + ("‡" if row.notes.keys() & {"failed", "replaced"} else "")
    return Entry(score(mean, task), spread, paper, row.recommended, row.verdict, marks)
