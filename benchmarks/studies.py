"""Whole studies through the real command: against the stock set-up, and the platform's own cost."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import optuna

from study.outputs.mlflow import OFFLINE
from study.record import folder

PAIRS = "models: [hats, h_lstm]\ntasks: [union_sum]\ntrials: 16\nseeds: 1\n"
STUDIES = {
    "default space": PAIRS + "epochs: 9\nspace: {optimizer: adam}",
    "hidden 8 to 32": PAIRS + "epochs: 9\nspace: {optimizer: adam, hidden_size: {low: 8, high: 32, log: true}}",
}
MANY = """
models: [deepsets]
tasks: [{task: union_sum, m: 2, examples: 10}]
trials: 2000
epochs: 1
seeds: 1
space: {hidden_size: {low: 2, high: 8}, truncate_k: [1, all]}
"""


def timed(*arguments):
    started, command = time.time(), [sys.executable, "-m", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | OFFLINE)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return started, time.time() - started


def launch(text, scratch):
    """The command's seconds, and when each search trial began and ended, in seconds from its start."""
    (scratch / "study.yaml").write_text(text)
    began, seconds = timed("study.launch", scratch / "study.yaml", "--out", scratch / "out")
    url = folder.sqlite_url(scratch / "out/optuna.db")
    studies = [optuna.load_study(study_name=name, storage=url) for name in optuna.get_all_study_names(url)]
    runs = [trial.user_attrs["run"] for study in studies for trial in study.trials]
    starts, busy = np.array(sorted((run["started"] - began, run["outcome"]["seconds"]) for run in runs)).T
    return seconds, starts, busy


def against_stock(name, scratch):
    seconds, starts, busy = launch(STUDIES[name], scratch)
    # Once the last trial has begun, other workers go on to final runs, which are not counted here.
    share = np.minimum(busy, starts[-1] - starts).sum() / (os.cpu_count() * (starts[-1] - starts[0]))
    print(f"{name}: {seconds:.0f} s; first trial after {starts[0]:.1f} s; workers busy {share:.1%}", flush=True)
    stock = timed("benchmarks.stock", scratch / "study.yaml", scratch / "out", scratch)[1]
    print(f"{name}: stock set-up {stock:.0f} s; ratio {stock / seconds:.1f}x", flush=True)


def overhead(scratch):
    seconds, starts, busy = launch(MANY, scratch)
    for first in (100, 1800):
        each = (starts[first + 199] - starts[first]) / 199
        training = busy[first:][:199].mean()
        print(f"trials {first} to {first + 199}: {each * 1e3:.0f} ms a trial, in which one trains {training * 1e3:.0f}")
    print(f"all {len(starts):,}, from the command to its end: {seconds / len(starts) * 1e3:.0f} ms a trial", flush=True)
    seconds = timed("study.report", scratch / "out")[1]
    print(f"their report: {seconds:.1f} s, {(scratch / 'out/report.html').stat().st_size / 1e6:.1f} MB", flush=True)


def main(names):
    for name in names or [*STUDIES, "overhead"]:
        with tempfile.TemporaryDirectory() as scratch:
            overhead(Path(scratch)) if name == "overhead" else against_stock(name, Path(scratch))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {[*STUDIES, 'overhead']} (default: all)")
    main(parser.parse_args().names)
