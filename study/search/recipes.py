"""How a run is to be trained. A launch and a replay both ask here, so that they train alike."""

import numpy as np

from study.config.plan import Plan
from study.record.runs import Run
from study.record.store import Record
from study.search.retraining import CHECKS
from study.search.selection import last_sound_epoch
from trainables.data.splits import inner_part
from trainables.learners.training import Recipe


def recipe(plan: Plan, record: Record, run: Run) -> Recipe:
    """Under cross-validation examples are few, so a winner is retrained on the validation examples too.

    It then has nothing to stop early on, and trains until the last epoch at which the winner was near its best.
    """
    budget, cuda_graph = plan.spec.budget, plan.spec.resources.cuda_graphs
    params = plan.spec.models[run.pair.model].split(run.settings)
    if run.kind in ("final", "check") and run.pair.fold is not None:
        epochs = last_sound_epoch(record.trials[run.pair][run.trial], record.manifest.metric(run.pair.task))
        held_out = _held_out(plan, run) if run.kind == "check" else ()
        return Recipe(*params, epochs, None, run.seed, refit=True, held_out=held_out, cuda_graph=cuda_graph)
    return Recipe(*params, budget.epochs, budget.patience, run.seed, cuda_graph=cuda_graph)


def _held_out(plan: Plan, run: Run) -> tuple[int, ...]:
    """Return a check's part of its fold's training examples. No trial was judged on them, and all models share them."""
    assert run.pair.fold is not None and run.repeat is not None
    data, rng = plan.datasets[run.pair.task], np.random.default_rng(plan.seed(run.pair._replace(model=""), "checks"))
    train = data.folds[run.pair.fold].train
    return tuple(train[inner_part(data.targets[train], data.units[train], run.repeat, CHECKS, rng)].tolist())
