"""Choosing a trial's hyperparameters with Optuna's TPE, from what the pair's earlier trials showed."""

import heapq
import warnings
from collections.abc import Callable

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from search_spaces import Range, Space, Value
from study.record.runs import Run, signed_score
from trainables.data import Params

RANDOM_TRIALS = 5  # finished trials that TPE waits for
BEST, LATEST = 25, 75  # the trials that it learns from, so that a choice costs the same at any trial number

optuna.logging.set_verbosity(optuna.logging.ERROR)


def distribution(values: Range | list[Value]) -> BaseDistribution:
    if not isinstance(values, Range):
        return CategoricalDistribution(values)
    if isinstance(values.low, int) and isinstance(values.high, int):
        return IntDistribution(values.low, values.high, log=values.log)
    return FloatDistribution(values.low, values.high, log=values.log)


def suggest(
    space: Space, openings: list[Params], trials: list[Run], metric: str, seed: int, is_random: Callable[[Params], bool]
) -> Params:
    """Hyperparameters for the next trial; mc_samples is left out where `is_random` says that it changes nothing."""
    known = {key: distribution(values) for key, values in space.items()}
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed, group=True)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    complete = (run for run in trials[:-LATEST] if run.outcome.state == "complete")
    for run in [*heapq.nlargest(BEST, complete, key=lambda run: signed_score(run, metric)), *trials[-LATEST:]]:
        study.add_trial(_evidence(run, known, metric))
    if len(trials) < len(openings):
        study.enqueue_trial(
            {key: _nearest(value, space[key]) for key, value in openings[len(trials)].items() if key in space}
        )

    trial = study.ask()
    params = {key: _draw(trial, key, known[key]) for key in known if key != "mc_samples"}
    if is_random(params):
        params["mc_samples"] = _draw(trial, "mc_samples", known["mc_samples"])
    return params


def importances(space: Space, trials: list[Run], metric: str) -> dict[str, float]:
    """Each hyperparameter's share in what sets the best trials apart. A pruned trial counts by its best score."""
    varied = [key for key in space if len({run.settings[key] for run in trials}) > 1]
    known = {key: distribution(space[key]) for key in varied if all(key in run.params for run in trials)}
    if len(known) < 2 or len({run.outcome.val_score for run in trials}) < 2:
        return {}
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler())
    for run in trials:
        params = {key: run.params[key] for key in known}
        study.add_trial(optuna.trial.create_trial(value=signed_score(run, metric), params=params, distributions=known))
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=max(0.1, 3 / len(trials)))
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _draw(trial: optuna.Trial, key: str, values: BaseDistribution) -> object:
    if isinstance(values, CategoricalDistribution):
        return trial.suggest_categorical(key, values.choices)
    if isinstance(values, IntDistribution):
        return trial.suggest_int(key, values.low, values.high, log=values.log)
    assert isinstance(values, FloatDistribution)
    return trial.suggest_float(key, values.low, values.high, log=values.log)


def _nearest(value: Value, values: Range | list[Value]) -> Value:
    def size(choice: Value) -> float:
        return 1e12 if isinstance(choice, str) else float(choice)

    if isinstance(values, Range):
        return values.high if size(value) > values.high else max(values.low, value)
    return value if value in values else min(values, key=lambda choice: abs(size(choice) - size(value)))


def _evidence(run: Run, known: dict[str, BaseDistribution], metric: str) -> FrozenTrial:
    """TPE ranks pruned trials below complete ones, by how far they got, and keeps away from running ones.

    It passes over failed trials and would try the like again, so they are shown as pruned at the very start.
    """
    state = {"complete": TrialState.COMPLETE, "running": TrialState.RUNNING}.get(run.outcome.state, TrialState.PRUNED)
    reached = {len(run.outcome.curve): signed_score(run, metric)} if run.outcome.state == "pruned" else {}
    return optuna.trial.create_trial(
        state=state,
        value=signed_score(run, metric) if state == TrialState.COMPLETE else None,
        params=run.params,
        distributions={key: known[key] for key in run.params},
        intermediate_values=reached,
    )
