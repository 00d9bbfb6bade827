"""Small studies of each kind, trained in this process, whose reports the browser tests open."""

import numpy as np
import pandas as pd

from tests.study.studies import train_study

TEN = ["deepsets", "mi_cnn", "h_lstm", "hats", "elman", "pooled_linear", "pooled_kernel", "pooled_trees"]
TEN += ["mean_embedding", "ensemble"]
TARGETS = {
    "two classes": {"target": "risky", "folds": 2, "metric": "auroc"},
    "three classes": {"target": "grade", "folds": 1},
    "number": {"target": "amount", "folds": 1},
    "survival": {"target": "months", "event": "died", "folds": 2},
}


def write_customers(path, count=400):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"customer": np.arange(count).repeat(rng.integers(2, 12, count))})
    rows = rows.assign(order=rng.integers(2, size=len(rows)), price=rng.normal(size=len(rows)).round(3))
    level = 2 * rows.groupby("customer").price.mean() + 0.4 * rng.normal(size=count)
    months = rng.exponential(20 * np.exp(-level))
    targets = {"risky": np.where(level > 0.3, "yes", "no"), "amount": (50 + 10 * level).round(2)}
    targets |= {"grade": pd.qcut(level, 3, ["a", "b", "c"]), "months": months.clip(max=40), "died": months < 40}
    rows.to_csv(path / "rows.csv", index=False)
    pd.DataFrame(targets).rename_axis("customer").to_csv(path / "labels.csv")


def trained(home, kinds, models, **settings):
    write_customers(home)
    files = {"path": home / "rows.csv", "targets": home / "labels.csv", "example": "customer", "member": "order"}
    tasks = [{"task": "table", "name": kind, **files, **TARGETS[kind]} for kind in kinds]
    settings = {"trials": 2, "epochs": 5, "seeds": 2, "inner_folds": 1} | settings
    return train_study(home / "out", tasks=tasks, models=models, **settings)
