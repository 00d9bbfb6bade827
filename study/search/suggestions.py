"""Choosing a trial's hyperparameters with Optuna's TPE, from what the search's earlier trials showed."""

import heapq
import math
import random
import warnings

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from search_spaces.declaration import Dimension, Range, Space, Value
from search_spaces.initial_trials import initial_trials
from study.config.plan import Pair, Plan
from study.record.distributions import distribution
from study.record.runs import Origin, Run, complete, merit, signed_score
from trainables.learners import built_in_name
from trainables.learners.training import Params

RANDOM_TRIALS = 5  # TPE draws at random until this many trials have finished.
BEST, LATEST = 25, 75  # It learns from this many trials only, so that a choice costs the same at any trial number.


def suggest(plan: Plan, search: Pair, trials: list[Run]) -> tuple[Params, Origin]:
    """Return the next trial's hyperparameters, without those that cannot matter in it, and how they were found."""
    data, model, space = plan.datasets[search.task], plan.spec.models[search.model], plan.spaces[search.without_fold]
    seed = plan.seed(search, "sampler", len(trials))
    distributions = {name: distribution(values) for name, values in space.items()}
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed, group=True)
    study = optuna.create_study(direction="maximize", sampler=sampler)

    origin: Origin = "random"
    if plan.spec.budget.search == "adaptive":
        best = heapq.nlargest(BEST, complete(trials[:-LATEST]), key=lambda run: merit(run, data.metric))
        for run in [*best, *trials[-LATEST:]]:
            study.add_trial(_as_optuna_trial(run, distributions, data.metric))
        if len(study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED])) >= RANDOM_TRIALS:
            origin = "tpe"
        initial = initial_trials(built_in_name(model.learner), model.learner.family, len(data.train))
        if len(trials) < len(initial):
            # An argument of a user's own class may share its name with a declared hyperparameter, but not its meaning.
            declared = [
                name for name in space if name in initial[len(trials)] and model.hyperparameters[name].is_built_in
            ]
            study.enqueue_trial({name: _nearest(initial[len(trials)][name], space[name]) for name in declared})
            origin = "default" if declared else origin

    trial, conditions = study.ask(), {name: model.hyperparameters[name].condition for name in space}
    params = {name: _draw(trial, name, distributions[name]) for name, condition in conditions.items() if not condition}
    for name, condition in conditions.items():
        if condition and condition(params, plan.context(search)):
            params[name] = _draw(trial, name, distributions[name])
    untried = params if model.learner.has_epochs else _untried(params, space, trials, seed)
    return untried, origin if untried == params else "random"


def trial_limit(plan: Plan, pair: Pair, trials: int) -> int:
    """A learner without epochs gets no more trials than its space has different settings."""
    if plan.spec.models[pair.model].learner.has_epochs:
        return trials
    counts = (len(_choices(values) or range(trials)) for values in plan.spaces[pair.without_fold].values())
    return min(trials, math.prod(counts))


def _choices(values: Dimension) -> range | list[Value] | None:
    """Return all the values, or None if there are endlessly many."""
    if not isinstance(values, Range):
        return values
    if isinstance(values.low, int) and isinstance(values.high, int):
        return range(values.low, values.high + 1)
    return [values.low] if values.low == values.high else None


def _untried(params: Params, space: Space, trials: list[Run], seed: int) -> Params:
    """Draw again until the settings are new. The scheduler asks for no more trials than there are settings."""
    tried, rng = [run.params for run in trials], random.Random(seed)
    while params in tried:
        params = {
            name: rng.choice(choices) if (choices := _choices(values)) else rng.uniform(values.low, values.high)  # type: ignore[union-attr]
            for name, values in space.items()
        }
    return params


def _draw(trial: optuna.Trial, name: str, values: BaseDistribution) -> Value:
    if isinstance(values, CategoricalDistribution):
        return trial.suggest_categorical(name, values.choices)
    if isinstance(values, IntDistribution):
        return trial.suggest_int(name, values.low, values.high, log=values.log)
    assert isinstance(values, FloatDistribution)
    return trial.suggest_float(name, values.low, values.high, log=values.log)


def _nearest(value: Value, values: Dimension) -> Value:
    """Return the allowed value that is nearest to `value`. A word, such as "all", counts as a huge number."""

    def size(choice: Value) -> float:
        return float(choice) if isinstance(choice, int | float) else 1e12

    if isinstance(values, Range):
        return values.high if size(value) > values.high else values.low if size(value) < values.low else value
    return value if value in values else min(values, key=lambda choice: abs(size(choice) - size(value)))


def _as_optuna_trial(run: Run, distributions: dict[str, BaseDistribution], metric: str) -> FrozenTrial:
    """TPE ranks pruned trials below complete ones, by how far they got, and keeps away from running ones.

    It ignores failed trials and would try the like again. So those are shown to it as pruned at the very start.
    """
    state = {"complete": TrialState.COMPLETE, "running": TrialState.RUNNING}.get(run.outcome.state, TrialState.PRUNED)
    reached = {len(run.outcome.curve): signed_score(run, metric)} if run.outcome.state == "pruned" else {}
    return optuna.trial.create_trial(
        state=state,
        value=merit(run, metric) if state == TrialState.COMPLETE else None,
        params=run.params,
        distributions={name: distributions[name] for name in run.params},
        intermediate_values=reached,
    )
