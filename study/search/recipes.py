"""How a run is to be trained. A launch and a replay both ask here, so that they train alike."""

from dataclasses import replace

import numpy as np

from study.config.plan import Pair, Plan
from study.record.runs import Run
from study.record.store import Record
from study.search import members
from study.search.selection import last_sound_epoch
from trainables.data.splits import inner_parts
from trainables.learners.training import Recipe


def recipe(plan: Plan, record: Record, run: Run) -> Recipe:
    budget, is_old = plan.spec.budget, plan.inner_folds[run.pair.task] == 0
    params = plan.spec.models[run.pair.model].split(run.settings)
    usual = Recipe(
        *(*params, budget.epochs, budget.patience, run.seed, _parts(plan, run.pair)),
        members=members.of_run(record, run),
        cuda_graph=plan.spec.resources.cuda_graphs,
    )
    if is_old and run.kind == "final" and run.pair.fold is not None:
        # Format 1 retrained a winner on the validation examples too, up to its last epoch near its best.
        epochs = last_sound_epoch(record.trials[run.pair][run.trial], record.manifest.metric(run.pair.task))
        return replace(usual, epochs=epochs, patience=None, refit=True)
    return usual


def _parts(plan: Plan, search: Pair) -> tuple[int, ...]:
    """Return the parts of inner cross-validation, if the task has it. All models and runs of a fold share them.

    Validation examples that the user has named are never trained on.
    """
    data, count = plan.datasets[search.task], plan.inner_folds[search.task]
    if count < 2:
        return ()
    train, validation, _ = data.splits[search.fold or 0]
    free = np.concatenate([train, validation]) if data.may_train_on_validation else train
    rng = np.random.default_rng(plan.seed(search._replace(model=""), "parts"))
    parts = inner_parts(data.target.strata(data.targets[free]), data.units[free], count, rng).tolist()
    return (*parts, *[-1] * (len(train) + len(validation) - len(free)))
