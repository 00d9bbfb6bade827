"""Survival on TCGA kidney against ridge Cox regression, and the species of birds with their explanations.

It needs STUDY_DATA. Both studies run with all defaults, through the real commands.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score

from benchmarks.suite_data import shared
from trainables.targets import Survival, survival

PENALTIES = (10, 100, 1000, 10_000)


def command(name, *arguments):
    subprocess.run([sys.executable, "-m", f"study.{name}", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def launched(out, **task):
    """Return the recommended row of the summary."""
    out.with_suffix(".yaml").write_text(json.dumps({"tasks": [{"task": "table", **task}]}, default=str))
    command("launch", out.with_suffix(".yaml"), "--out", out)
    row = pd.read_csv(out / "summary.csv").query("recommended").iloc[0]
    print(
        f"{out.name}: {row.model}, {row.metric} {row.nested_mean:.3f} ({row.nested_low:.3f} to {row.nested_high:.3f})"
    )


def ridge_cox(x, times, events, penalty):
    """Maximise Breslow's partial likelihood."""
    at_risk = (times >= times[events, None]) * 1.0

    def loss(weights):
        hazards = np.exp((x @ weights).clip(max=100))
        totals = at_risk @ hazards
        gradient = (at_risk.T @ (1 / totals) * hazards - events) @ x + penalty * weights
        return np.log(totals).sum() - (x[events] @ weights).sum() + penalty * weights @ weights / 2, gradient

    return minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x


def kidney(out):
    folder, labels = shared("tcga/kidney/features"), pd.read_csv(shared("tcga/kidney/labels.csv"))
    labels = labels[labels.oncotree_code == "CCRCC"]
    labels.to_csv(out.with_suffix(".csv"), index=False)
    roles = {"file": "slide_id", "example": "case_id", "target": "survival_months", "censored": "censorship"}
    launched(out, path=folder, targets=out.with_suffix(".csv"), **roles)

    tested = pd.read_csv(out / "test_predictions.csv").query("model == 'constant_baseline'")
    files = labels.slide_id.map(lambda name: folder / name.replace(".svs", ".pt")).groupby(labels.case_id).agg(set)
    bags = ([torch.load(file, weights_only=True) for file in files[name] if file.exists()] for name in tested.example)
    means = np.array([torch.cat(bag).double().mean(0).numpy() for bag in bags])
    times, events = tested.target.to_numpy(), tested.event.to_numpy() == 1
    for penalty in PENALTIES:
        scores = []
        for test in (tested.fold.to_numpy() == fold for fold in tested.fold.unique()):
            x = (means - means[~test].mean(0)) / means[~test].std(0)
            risks = x[test] @ ridge_cox(x[~test], times[~test], events[~test], penalty)
            scores.append(Survival("c_index").score(risks[:, None], survival.values_of(times, events)[test]))
        print(f"  ridge Cox on patients' means, the same folds, penalty {penalty}: {np.mean(scores):.3f}")


def birds(out):
    path, listing = shared("birds/instances.csv"), shared("birds/labels.csv")
    labels = pd.read_csv(listing, index_col="bag")
    launched(out, path=path, targets=listing, example="bag", ignore="instance_label", target=list(labels))
    command("predict", out, path, "--out", out.with_suffix(".csv"), "--explain", out / "elements.csv")

    rows = pd.read_csv(out / "elements.csv").join(pd.read_csv(path).instance_label, on="row")
    rows = rows.join(labels.stack().rename("present"), on=["bag", "target_name"]).query(
        "present and instance_label > 0"
    )
    rows["own"] = rows.instance_label == 1 + labels.columns.get_indexer(rows.target_name)

    def auroc(part):
        return roc_auc_score(part.own, part.contribution) if part.own.nunique() == 2 else np.nan

    by_recording = rows.groupby(["target_name", "bag"]).apply(auroc).groupby("target_name").mean()
    print(f"  contributions, AUROC over all labelled segments of recordings that hold a species: {auroc(rows):.3f}")
    print(f"  the mean over species: {rows.groupby('target_name').apply(auroc).mean():.3f}")
    print(f"  within single recordings: {by_recording.mean():.3f}; by species: {by_recording.round(2).to_dict()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/outcomes"))
    home = parser.parse_args().out.resolve()
    home.mkdir(parents=True, exist_ok=True)
    kidney(home / "kidney")
    birds(home / "birds")
