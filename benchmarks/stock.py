"""The stock set-up: plain PyTorch, Tuner, OptunaSearch and MLflowLoggerCallback, with default settings.

Usage: python -m benchmarks.stock STUDY.yaml DIR SCRATCH. It repeats the trainings of the finished study in DIR,
each with its hyperparameters and for as many epochs, with the same validation and test passes.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
import torch

from benchmarks.plain import Plain
from study.compute import connection
from study.config import plan, spec
from study.record import folder
from trainables.data import truncation
from trainables.data.preprocessing import prepare
from trainables.learners.network.monitor import monitoring


def train(config, runs, task):
    from ray import tune

    run, data = runs[config["run"]], task.data
    model, k = Plain(run["model"], run["hidden_size"], task, run["cell"]), truncation(run["truncate_k"])
    optimizer = torch.optim.Adam(model.parameters(), run["learning_rate"], fused=True)
    places, samples = monitoring(data.validation, len(data.train), run["mc_samples"])

    def loss(examples, mc_samples):
        examples = torch.tensor(examples)
        return (model.predict(examples, mc_samples, k=k) - model.y[examples]).abs().mean().item()

    for epoch in range(1, run["epochs"] + 1):
        row = {"train_loss": model.train_epoch(optimizer, torch.tensor(data.train), run["batch_size"], k)}
        row["val_loss"] = loss(data.validation[places], samples)
        if epoch == run["epochs"] and run["state"] == "complete":
            row["score"] = loss(data.validation, run["mc_samples"])  # the test split has the same size
        tune.report(row)


def main(study, finished, scratch):
    import ray
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.search.optuna import OptunaSearch

    wanted = spec.read(study)
    (data,) = plan.make(wanted).datasets.values()
    trials, summary = (pd.read_csv(Path(finished, name)) for name in ("trials.csv", "summary.csv"))
    winners = trials.merge(summary[["model", "trial"]]).to_dict("records")
    runs = trials.sort_values("trial").to_dict("records") + winners * wanted.budget.seeds
    search = OptunaSearch(metric="val_loss", mode="min", points_to_evaluate=[{"run": i} for i in range(len(runs))])
    logger = MLflowLoggerCallback(folder.sqlite_url(Path(scratch, "mlflow.db")), experiment_name="stock")
    with tempfile.TemporaryDirectory() as home:
        connection.start_private(Path(home))  # the one departure: Ray's defaults would contact other hosts
        results = tune.Tuner(
            tune.with_parameters(train, runs=runs, task=prepare(data)),
            param_space={"run": tune.randint(0, len(runs))},
            tune_config=tune.TuneConfig(num_samples=len(runs), search_alg=search),
            run_config=tune.RunConfig(storage_path=scratch, callbacks=[logger]),
        ).fit()
        ray.shutdown()
    assert not results.errors
    assert sum(result.metrics["training_iteration"] for result in results) == sum(run["epochs"] for run in runs)


if __name__ == "__main__":
    main(*sys.argv[1:])
