"""What a launch prints when it has finished: each task's models from best to worst, and what to do next."""

from pathlib import Path

from rich.console import Console

from study.analysis.summary import Analysis, Summary
from study.console import command
from study.outputs import predictions_file, result_tables
from study.outputs.html import REPORT
from trainables.targets.metrics import METRICS

LEGEND = (
    "±: standard deviation over seeds. perm. var.: the variance by which order moves one pass, as a share of the "
    "target's (for survival, in log hazards).\n"
    "cost: multiply-adds per prediction. hidden/k/mc: the winner's hidden_size, truncate_k and mc_samples."
)


def show(console: Console, analyses: list[Analysis]) -> None:
    """Models are ranked on validation: no test score steers a choice."""
    for analysis in analyses:
        better = "higher" if METRICS[analysis.metric].sign > 0 else "lower"
        console.print(f"\n{analysis.task}: {analysis.metric} ({better} is better), ranked on validation", style="bold")
        columns = ("test", "95% interval", "constant", "size only", "verdict", "perm. var.", "cost", "hidden/k/mc")
        table = command.make_table("model", *columns)
        for row in analysis.summaries:
            spread = f" ± {round(row.numbers['test_std'], 12):.2g}" if "test_std" in row.numbers else ""
            settings = row.settings
            table.add_row(
                row.pair.model,
                _number(row, "test_mean", "#.4g") + spread,
                _interval(row, "test"),
                _number(row, "constant_baseline", "#.4g"),
                _number(row, "size_baseline", "#.4g"),
                row.verdict,
                _number(row, "permutation_variance", ".2g"),
                _number(row, "cost", ".1e"),
                "/".join(str(settings[key]) for key in ("hidden_size", "truncate_k", "mc_samples") if key in settings),
            )
        console.print(table)
        lines = [_recommendation(row) for row in analysis.summaries if row.recommended]
        lines += [f"{row.pair.model}: {note}" for row in analysis.summaries for note in row.notes.values()]
        for line in [*lines, *analysis.caveats]:
            console.print(line, soft_wrap=True)
    console.print(f"\n{LEGEND}", style="dim")


def show_next_steps(console: Console, root: Path, analyses: list[Analysis]) -> None:
    files = (root / name for name in (result_tables.SUMMARY, result_tables.TRIALS, predictions_file.FILE))
    task = ["--task", analyses[0].task] if len(analyses) > 1 else []
    console.print(f"\nReport: {root / REPORT}", soft_wrap=True)
    console.print(f"Tables: {', '.join(str(file) for file in files if file.exists())}", soft_wrap=True)
    console.print(f"Browse: {command.line('ui', root)}", soft_wrap=True)
    console.print(f"Predict: {command.line('predict', root, 'DATA', *task)}", soft_wrap=True)


def _recommendation(row: Summary) -> str:
    whose = "With each fold's own choice of model, the" if len(row.exported) > 1 else "Its"
    score = f"{_number(row, 'nested_mean', '#.4g')} (95% interval {_interval(row, 'nested')})"
    return f"Recommended: {row.pair.model}. {whose} test {row.metric} is {score}."


def _interval(row: Summary, name: str) -> str:
    return " to ".join(f"{end:#.4g}" for end in row.interval(name)[1:]) if row.exported else ""


def _number(summary: Summary, name: str, form: str) -> str:
    return format(summary.numbers[name], form) if name in summary.numbers else ""
