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
BUDGET, SEEDS = "trials: 1000\nminutes: 0.5\nepochs: 27\nseeds: 2", (1, 2, 3)


def result(model, seed, search):
    with tempfile.TemporaryDirectory() as scratch:
        launch(f"models: [{model}]\ntasks: [{PAIRS[model]}]\n{BUDGET}\nseed: {seed}\nsearch: {search}", Path(scratch))
        summary, trials = (pd.read_csv(Path(scratch, "out", name)) for name in ("summary.csv", "trials.csv"))
    return summary.iloc[0].to_dict() | {"trials": len(trials)}


def main():
    print("| pair | metric | search | test score, by study seed | mean | trials |\n|---|---|---|---|--:|--:|")
    for model in PAIRS:
        for search in ("adaptive", "random"):
            rows = pd.DataFrame(result(model, seed, search) for seed in SEEDS)
            scores, mean = ", ".join(map("{:.3f}".format, rows.test_mean)), rows.test_mean.mean()
            cells = [
                f"{model}, {rows.task[0]}",
                rows.metric[0],
                search,
                scores,
                f"{mean:.3f}",
                f"{rows.trials.mean():.0f}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
