"""What a launch prints before it trains, and all that --dry-run prints: the data, the spaces and the budget."""

from collections.abc import Iterable

from rich.console import Console

from search_spaces.declaration import Dimension, Range
from study.config.plan import Pair, Plan
from study.console.command import make_table
from study.record.manifest import Manifest


def show_plan(console: Console, plan: Plan, stored: Manifest | None) -> None:
    """`stored` is the manifest of the folder that the plan would continue."""
    from study.search import suggestions  # It imports Optuna, so a launch checks its input first.

    show_tasks(console, plan, plan.datasets)
    spaces = list(plan.spaces.values())
    common = [name for name in spaces[0] if all(name in space for space in spaces)]
    table = make_table("task", "model", *common, "others")
    for pair, space in plan.spaces.items():
        others = "; ".join(f"{name}: {_values(values)}" for name, values in space.items() if name not in common)
        table.add_row(pair.task, pair.model, *(_values(space[name]) for name in common), others)
    console.print("", table, "")
    show_skipped(console, plan)
    if plan.spec.automatic:
        console.print("The study file names no models, so these were chosen for the size and shape of the data.")

    budget, searches, trainings = plan.spec.budget, 0, 0
    for pair in plan.spaces:
        folds = len(plan.datasets[pair.task].splits)
        searches += folds
        trainings += folds * (suggestions.trial_limit(plan, pair, budget.trials) + budget.seeds)
    line = f"{len(plan.spaces)} pairs"
    if searches > len(plan.spaces):
        line += f", as {searches} searches over their folds,"
    line += f" x ({budget.trials} trials + {budget.seeds} final runs)"
    if spared := searches * (budget.trials + budget.seeds) - trainings:
        line += f" - {spared:,} trials that would repeat others"
    line += f" = {trainings:,} trainings"
    if any(model.learner.has_epochs for model in plan.spec.models.values()):
        line += f" of at most {budget.epochs} epochs"
        if budget.rungs and budget.trials > 1:
            line += f"; weak trials stop after epoch {', '.join(map(str, budget.rungs))}"
    console.print(line)
    if stored:
        show_continuation(console, plan, stored)
        new = [pair for pair in plan.spaces if pair not in stored.spaces]
        console.print(f"The folder keeps what it has trained. New pairs: {_listed(new) or 'none'}", soft_wrap=True)


def show_tasks(console: Console, plan: Plan, tasks: Iterable[str]) -> None:
    for task in tasks:
        first, *others = plan.describe(task)
        console.print(f"{task}: {first}", *(f"  {line}" for line in others), sep="\n", soft_wrap=True)


def show_skipped(console: Console, plan: Plan) -> None:
    for pair, reason in plan.skipped.items():
        console.print(f"Skipping {pair}: {reason}", soft_wrap=True)


def show_continuation(console: Console, plan: Plan, stored: Manifest) -> None:
    """Say where the folder and the study file differ."""
    for new, old in plan.renamed.items():
        console.print(f"{new} is what this study calls {old}, and keeps that name.", soft_wrap=True)
    if left_out := [pair for pair in stored.spaces if pair not in plan.spaces]:
        kept = "Their runs and results stay, and they are not trained further."
        console.print(f"No longer in the study file: {_listed(left_out)}. {kept}", soft_wrap=True)


def _listed(pairs: list[Pair]) -> str:
    return ", ".join(map(str, pairs))


def _values(values: Dimension) -> str:
    return str(values) if isinstance(values, Range) else ", ".join(map(str, values))
