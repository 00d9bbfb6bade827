"""What a command prints before and after a study: the plan and the leaderboard."""

from rich.console import Console
from rich.table import Table

from search_spaces import COMMON, Range
from study.analysis.summary import Analysis, Summary
from study.config.plan import Plan
from study.search import retraining
from trainables.targets.metrics import METRICS

LEGEND = (
    "±: standard deviation over seeds. perm. var.: the share of the target's variance by which order moves one pass.\n"
    "cost: multiply-adds per prediction. hidden/k/mc: the winner's hidden_size, truncate_k and mc_samples."
)


def make_console() -> Console:
    """Users' names are printed as they are, not read as markup, and nothing is cut to fit a file."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 400
    return console


def show_plan(console: Console, plan: Plan) -> None:
    show_tasks(console, plan)
    common = [key for key in COMMON if all(key in space for space in plan.spaces.values())]
    table = _table("task", "model", *common, "others")
    for pair, space in plan.spaces.items():
        shown = {key: str(v) if isinstance(v, Range) else ", ".join(map(str, v)) for key, v in space.items()}
        others = "; ".join(f"{key}: {values}" for key, values in shown.items() if key not in common)
        table.add_row(pair.task, pair.model, *(shown[key] for key in common), others)
    budget, pairs = plan.spec.budget, len(plan.spaces)
    searches = sum(len(plan.datasets[pair.task].folds) or 1 for pair in plan.spaces)
    folds = f", as {searches} searches over their folds," if searches > pairs else ""
    judged = ", ".join(map(str, budget.rungs))
    console.print("", table, "")
    show_skipped(console, plan)
    checks = sum(_checks(plan, pair.task) for pair in plan.spaces)
    ranking = f" + {checks:,} checks to rank the models by" if checks else ""
    console.print(
        f"{pairs} pairs{folds} x ({budget.trials} trials + {budget.seeds} final runs){ranking} = "
        f"{searches * (budget.trials + budget.seeds) + checks:,} trainings of at most {budget.epochs} epochs"
        + (f"; weak trials stop after epoch {judged}" if judged else "")
    )


def _checks(plan: Plan, task: str) -> int:
    """Of one model, in all folds."""
    data, models = plan.datasets[task], sum(pair.task == task for pair in plan.spaces)
    return len(data.folds) * retraining.checks(bool(data.folds), models, data.format1)


def show_tasks(console: Console, plan: Plan) -> None:
    for task in plan.datasets:
        first, *others = plan.describe(task)
        console.print(f"{task}: {first}", *(f"  {line}" for line in others), sep="\n", soft_wrap=True)


def show_skipped(console: Console, plan: Plan) -> None:
    for pair, reason in plan.skipped.items():
        console.print(f"Skipping {pair}: {reason}", soft_wrap=True)


def show_leaderboard(console: Console, analyses: list[Analysis]) -> None:
    """Models are ranked on validation: no test score steers a choice."""
    for analysis in analyses:
        better = "higher" if METRICS[analysis.metric].sign > 0 else "lower"
        console.print(f"\n{analysis.task}: {analysis.metric} ({better} is better), ranked on validation", style="bold")
        columns = ("test", "95% interval", "constant", "size only", "verdict", "perm. var.", "cost", "hidden/k/mc")
        table = _table("model", *columns)
        for row in analysis.summaries:
            spread = f" ± {round(row.numbers['test_std'], 12):.2g}" if "test_std" in row.numbers else ""
            settings = row.winner.settings if row.winner else {}
            table.add_row(
                row.pair.model,
                _number(row, "test_mean", "#.4g") + spread,
                _span(row, "test"),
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


def _recommendation(row: Summary) -> str:
    whose = "With each fold's own choice of model, the" if len(row.exported) > 1 else "Its"
    score = f"{_number(row, 'nested_mean', '#.4g')} (95% interval {_span(row, 'nested')})"
    return f"Recommended: {row.pair.model}. {whose} test {row.metric} is {score}."


def _span(row: Summary, name: str) -> str:
    return " to ".join(f"{end:#.3g}" for end in row.interval(name)[1:]) if row.exported else ""


def _table(*headers: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    return table


def _number(summary: Summary, name: str, form: str) -> str:
    return format(summary.numbers[name], form) if name in summary.numbers else ""
