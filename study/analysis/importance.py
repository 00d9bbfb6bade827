"""Which hyperparameters set a pair's best trials apart, by Optuna's PED-ANOVA."""

import warnings

import optuna

from search_spaces.declaration import Space
from study.record.distributions import distribution
from study.record.runs import Run, signed_score


def importances(space: Space, trials: list[Run], metric: str) -> dict[str, float]:
    """Return each varied hyperparameter's share. A pruned trial counts with its best score."""
    varied = [name for name in space if len({run.settings[name] for run in trials}) > 1]
    known = {name: distribution(space[name]) for name in varied if all(name in run.params for run in trials)}
    if len(known) < 2 or len({run.outcome.val_score for run in trials}) < 2:
        return {}
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler())
    for run in trials:
        params = {name: run.params[name] for name in known}
        study.add_trial(optuna.trial.create_trial(value=signed_score(run, metric), params=params, distributions=known))
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=max(0.1, 3 / len(trials)))
        return optuna.importance.get_param_importances(study, evaluator=evaluator)
