"""The test scores of summary.csv again, from test_predictions.csv with scikit-learn alone."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

TEXTS = dict.fromkeys(["example", "group", "target", "prediction"], str)
NAMES = [
    "accuracy",
    "balanced_accuracy",
    "auroc",
    "average_precision",
    "log_loss",
    "correlation",
    "mae",
    "mse",
    "poisson",
    "c_index",
]


def read_predictions(out):
    return pd.read_csv(out / "test_predictions.csv", dtype=TEXTS)


def concordance(times, events, risks):
    earlier = events[:, None] & ((times[:, None] < times) | ((times[:, None] == times) & ~events))
    return (np.sign(risks[:, None] - risks)[earlier].mean() + 1) / 2


def score(name, rows):
    """Of one fold and seed; NaN where it is not defined."""
    shares = rows.filter(like="probability_").dropna(axis=1)
    if shares.empty:
        y, said = rows.target.astype(float), rows.prediction.astype(float)
        return {
            "accuracy": lambda: metrics.accuracy_score(y, said.round()),
            "c_index": lambda: concordance(y.to_numpy(), rows.event.to_numpy() == 1, said.to_numpy()),
            "mae": lambda: metrics.mean_absolute_error(y, said),
            "mse": lambda: metrics.mean_squared_error(y, said),
            "poisson": lambda: metrics.mean_poisson_deviance(y, said),
            "correlation": lambda: y.corr(said) if said.nunique() > 1 else np.nan,
        }[name]()
    classes = shares.columns.str.removeprefix("probability_").to_numpy()
    hot = rows.target.str.removeprefix("'").to_numpy()[:, None] == classes
    ranked = (hot[:, 1], shares.iloc[:, 1]) if len(classes) == 2 else (hot, shares)
    return {
        "accuracy": lambda: metrics.accuracy_score(rows.target, rows.prediction),
        "balanced_accuracy": lambda: metrics.balanced_accuracy_score(rows.target, rows.prediction),
        "auroc": lambda: metrics.roc_auc_score(*ranked),
        "average_precision": lambda: metrics.average_precision_score(*ranked),
        "log_loss": lambda: metrics.log_loss(hot, shares),
        "correlation": lambda: np.corrcoef(*ranked)[0, 1] if ranked[1].nunique() > 1 else np.nan,
    }[name]()


def over_folds(name, rows):
    if "target_name" in rows and rows.target_name.nunique() > 1:
        return np.mean([over_folds(name, own) for _, own in rows.groupby("target_name")])
    found = np.array([(score(name, fold), len(fold)) for _, fold in rows.groupby("fold")])
    found = found[~np.isnan(found[:, 0])]
    return np.average(found[:, 0], weights=found[:, 1]) if len(found) else np.nan


def by_seed(name, rows):
    return pd.Series([over_folds(name, seed) for _, seed in rows.groupby("seed")])


def assert_reproduced(out):
    predictions, summary = read_predictions(out), pd.read_csv(out / "summary.csv")
    for _, row in summary[summary.task != "sum"].iterrows():  # A built-in task has no test predictions.
        task = predictions[predictions.task == row.task]
        own = task[task.model == row.model]
        expected = {name: by_seed(name, own).mean() for name in NAMES if pd.notna(row[name])}
        expected |= {"test_mean": expected[row.metric], "test_std": by_seed(row.metric, own).std()}
        expected |= {
            name: over_folds(row.metric, task[task.model == name]) for name in ("constant_baseline", "size_baseline")
        }
        expected["exported_score"] = over_folds(
            row.metric, task[task.exported & (task.model.str.removesuffix("/trial") == row.model)]
        )
        if row.recommended:
            expected["nested_mean"] = by_seed(row.metric, task[task.nested]).mean()
        assert row[list(expected)].to_dict() == pytest.approx(expected, abs=1e-9, nan_ok=True), (row.task, row.model)
