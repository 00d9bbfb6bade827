"""The default search against random search without early stopping, in the same time, through the real command."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.studies import launch

PAIRS = {
    "hats": "{task: union_sum, m: 3, examples: 3000}",
    "h_lstm": "{task: adamic_adar, examples: 3000}",
    "symmetric": "{task: unique_sum, m: 5, examples: 3000}",
}
BUDGET, SEEDS = "trials: 1000\nminutes: 0.5\nepochs: 27\nseeds: 2\nspace: {optimizer: adam}", (1, 2, 3)


def result(model, seed, search):
    with tempfile.TemporaryDirectory() as scratch:
        launch(f"models: [{model}]\ntasks: [{PAIRS[model]}]\n{BUDGET}\nseed: {seed}\nsearch: {search}", Path(scratch))
        summary, trials = (pd.read_csv(Path(scratch, "out", name)) for name in ("summary.csv", "trials.csv"))
    return summary.iloc[0].to_dict() | {"search": search, "trials": len(trials), "seconds": trials.seconds.sum()}


def main():
    print("| pair | metric | search | trials | core seconds | validation | test | test, by study seed |")
    print("|---|---|---|--:|--:|--:|--:|---|")
    for model in PAIRS:
        results = pd.DataFrame(result(model, seed, search) for seed in SEEDS for search in ("adaptive", "random"))
        for (task, metric, search), rows in results.groupby(["task", "metric", "search"]):
            spent = f"{rows.trials.mean():.0f} | {rows.seconds.mean():.0f}"
            means, each = (
                f"{rows.val_score.mean():.4f} | {rows.test_mean.mean():.4f}",
                rows.test_mean.map("{:.4f}".format),
            )
            print(f"| {model}, {task} | {metric} | {search} | {spent} | {means} | {', '.join(each)} |", flush=True)


if __name__ == "__main__":
    main()
