"""Core seconds until a model is good, against the same model in plain PyTorch with Adam at its best learning rate.

Ours is a search with all defaults, trial after trial; the baseline has the size and batch of its first trial. Both
sides are validated after every epoch.
The baseline's times are kept in --out, since they take over an hour. The real sets and Cora need STUDY_DATA.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np
import optuna
import torch
from torch import nn

from benchmarks import suite_data
from benchmarks.plain import Plain, PlainAttention
from study.config import plan, spec
from study.config.plan import Pair
from study.record.runs import Run
from study.search import suggestions
from study.search.pruning import Pruner
from trainables.data.preprocessing import prepare
from trainables.learners.network.monitor import monitoring
from trainables.learners.training import Recipe
from trainables.runtime import configure_process
from trainables.targets.metrics import METRICS

LIMIT, STALE, SEEDS = 600, 120, range(3)
RATES = {"hats": (0.003, 0.01, 0.03), "mi_cnn": (0.001, 0.003, 0.01, 0.03)}
REAL_EPOCHS, REAL_MARGIN = 30, 0.01  # On real sets the target is this far below the baseline's best in so many epochs.
CASES = {  # the model, the task and the score to reach
    "unique_count, m = 3": ("hats", {"task": "unique_count", "m": 3}, 0.99),
    "union_sum, m = 5": ("hats", {"task": "union_sum", "m": 5}, 0.99),
    "intersection_sum, m = 10": ("hats", {"task": "intersection_sum", "m": 10}, 0.99),
    "adamic_adar": ("hats", {"task": "adamic_adar"}, 0.103),
    "max_abs": ("hats", {"task": "max_abs"}, 0.99),
    "sum_max2": ("hats", {"task": "sum_max2"}, 0.99),
    "mean_norm": ("hats", {"task": "mean_norm"}, 0.99),
    "elephant": ("mi_cnn", None, None),
    "lung": ("mi_cnn", None, None),
}


def planned(name, out, space):
    model, task, _ = CASES[name]
    task = task or suite_data.write(name, out / name, 1)[0] | {"folds": 1, "metric": "auroc"}
    content = {"models": [model], "tasks": [task | {"name": "t"}], "inner_folds": 1, "space": space}
    return plan.make(spec.parse(content, "s", out))


def ours(made, task, seed):
    """Yield the validation score after each epoch of the search's trials, one after another."""
    (name, model), budget, trials = next(iter(made.spec.models.items())), made.spec.budget, []
    pair, pruner = Pair("t", name), Pruner(budget.rungs, [])
    for number in range(budget.trials):
        run = Run(pair, number, suggestions.suggest(made, pair, trials)[0], seed + len(SEEDS) * number)
        recipe = Recipe(*model.split({"mc_samples": 1} | run.params), budget.epochs, budget.patience, run.seed)
        training = model.learner.start(task, recipe)
        run.outcome = training.outcome
        while not run.finished:
            training.advance()
            if not run.finished and pruner.stops(run):
                run.outcome.state = "pruned"
            if run.outcome.curve:
                yield run.outcome.curve[-1][f"val_{task.data.metric}"]
        trials.append(run)


def plain(model_name, task, params, rate, seed):
    torch.manual_seed(seed)
    data, hidden, batch = task.data, params["hidden_size"], params["batch_size"]
    if model_name == "hats":
        loss = nn.functional.l1_loss if data.metric == "mae" else nn.functional.mse_loss
        model = Plain(model_name, hidden, task, loss=loss)
    else:
        model = PlainAttention(hidden, task, params.get("input_dropout", 0))
    optimizer, train = torch.optim.Adam(model.parameters(), rate, fused=True), torch.tensor(data.train)
    places, passes = monitoring(data.validation, len(train), params.get("mc_samples", 1))
    watched = data.validation[places]
    while True:
        model.train().train_epoch(optimizer, train, batch)
        outputs = model.eval().predict(torch.tensor(watched), passes).double().view(len(watched), -1)
        yield data.target.score(data.target.decode(outputs, task.preprocessing.scale).numpy(), data.targets[watched])


def race(runs, sign, target):
    """Let the runs take turns by the time that they have used. Return the first to reach the target, and its seconds.

    If none does, return the one that came closest. A run drops out once it is behind and has stopped improving.
    """
    seconds, best, improved = dict.fromkeys(runs, 0.0), dict.fromkeys(runs, -np.inf), dict.fromkeys(runs, 0.0)
    while seconds[turn := min(seconds, key=seconds.get)] < LIMIT:
        started, score = time.process_time(), next(runs[turn], None)
        seconds[turn] += LIMIT if score is None else time.process_time() - started
        if score is not None and (reached := sign * score) > best[turn]:
            best[turn], improved[turn] = reached, seconds[turn]
            if reached >= sign * target:
                return turn, min(seconds[turn], LIMIT)
        elif best[turn] < max(best.values()) and seconds[turn] - improved[turn] > STALE:
            seconds[turn] = LIMIT
    return max(best, key=best.get), LIMIT


def baseline(name, task, params):
    (model, _, target), sign = CASES[name], METRICS[task.data.metric].sign
    if target is None:
        curves = ([plain(model, task, params, rate, seed) for seed in SEEDS] for rate in RATES[model])
        bests = (statistics.fmean(max(next(run) for _ in range(REAL_EPOCHS)) for run in runs) for runs in curves)
        target = max(bests) - REAL_MARGIN
    found, rates = [], RATES[model]
    for seed in SEEDS:  # Each seed gets the rate that is best for it, unless none reached the target.
        found.append(race({rate: plain(model, task, params, rate, seed) for rate in rates}, sign, target))
        rates = rates if found[-1][1] < LIMIT else [found[-1][0]]
    return {"target": target, "rates": [rate for rate, _ in found], "seconds": [seconds for _, seconds in found]}


def shown(seconds):
    return ", ".join("never" if each >= LIMIT else f"{each:.3g}" for each in seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--out", type=Path, default=Path("runs/good_model"))
    parser.add_argument("--space", type=json.loads, default={}, help='for our side, such as {"optimizer": "adam"}')
    arguments, ratios = parser.parse_args(), []
    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    configure_process()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print("| task | target | ours, s | plain, s | its rates | ratio |\n|---|--:|--:|--:|--:|--:|")
    for name in arguments.cases:
        made = planned(name, out, arguments.space)
        task, params = prepare(made.datasets["t"]), suggestions.suggest(made, Pair("t", CASES[name][0]), [])[0]
        if not (path := out / f"{name}.json").exists():
            path.write_text(json.dumps(baseline(name, task, params)))
        theirs, sign = json.loads(path.read_text()), METRICS[task.data.metric].sign
        next(ours(made, task, 0))  # This loads the kernels, as a worker does once.
        seconds = [race({0: ours(made, task, seed)}, sign, theirs["target"])[1] for seed in SEEDS]
        ratios.append(statistics.geometric_mean(theirs["seconds"]) / statistics.geometric_mean(seconds))
        cells = [name, f"{theirs['target']:.3f}", shown(seconds), shown(theirs["seconds"]), shown(theirs["rates"])]
        print(f"| {' | '.join(cells)} | {ratios[-1]:.1f}x |", flush=True)
    print(f"| geometric mean | | | | | {statistics.geometric_mean(ratios):.1f}x |")


if __name__ == "__main__":
    main()
