"""Studies over a real Optuna record, without Ray: with made-up outcomes, or trained in this process."""

import math
import random

import numpy as np

from study.analysis.summary import Analysis, analyse
from study.config import plan, spec
from study.outputs import export
from study.record import folder
from study.record.store import Record
from study.search.recipes import recipe
from study.search.scheduler import Scheduler
from tests.helpers import Job, trained
from trainables.learners.shown_elements import shown_elements
from trainables.learners.training import Outcome


def open_search(root, name="t", **settings):
    content = {"models": ["hats", "deepsets"], "tasks": [{"task": "union_sum", "name": name, "examples": 10}]}
    wanted = spec.parse(content | {"trials": 5, "epochs": 9, "seeds": 2} | settings, "s", root)
    with folder.claim(root, plan.make(wanted)) as claimed:
        return Scheduler(claimed, Record(root, claimed))


def advance(search, run):
    """Report a run at its next stop. The nearer its hidden size is to 64, the better it does."""
    size = run.params.get("hidden_size", 32)
    loss = abs(math.log(size / 64)) / 3
    epochs = next((stop for stop in search.rungs(run) if stop > len(run.outcome.curve)), search.budget.epochs)
    metrics = {"cost": size, "accuracy": 1 - loss, "standard_error": 0.0, "examples": 10}
    state = "complete" if epochs == search.budget.epochs else "running"
    outcome = Outcome(state, [{"val_loss": loss, "val_accuracy": 1 - loss}] * epochs, 1 - loss, metrics)
    outcome.invariant = "mc_samples" not in run.params
    outcome.kept_score = outcome.selection_score = 1 - loss
    data = search.plan.datasets[run.pair.task].fold(run.pair.fold)
    if search.plan.inner_folds[run.pair.task] > 1:
        outcome.selection_loss = loss + 0.1
    search.report(run, outcome, {"predictions": np.full((len(data.test), len(data.classes) or 1), 0.5)})


def summary_of(record, pair):
    return next(row for row in Analysis(record, pair.task).summaries if row.pair == pair)


def summaries(record):
    return [row for analysis in analyse(record) for row in analysis.summaries]


def drive(search, rng=None, events=10**6):
    rng = rng or random.Random(0)
    for _ in range(events):
        if search.done:
            break
        if (len(search.active) == 3 or not search.next()) and search.active:
            advance(search, rng.choice(list(search.active.values())))
    return search


def train_study(root, **settings):
    """No trial is pruned."""
    search = open_search(root, **settings)
    while run := search.next():
        data = search.plan.datasets[run.pair.task].fold(run.pair.fold)
        job = Job(search.plan.spec.models[run.pair.model].learner, recipe(search.plan, search.record, run))
        training = trained(data, job, test=run.is_tested)
        tested = run.is_tested and training.outcome.state == "complete"
        arrays = training.arrays(run.repeat == 0) if tested else None
        if tested and run.repeat == 0 and not run.pair.fold:
            arrays |= shown_elements(job.learner, training, arrays)
        search.report(run, training.outcome, arrays)
    for found in summaries(search.record):
        export.export(search.record, found)
    return search
