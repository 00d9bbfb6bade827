"""Real bags: a study with all defaults, through the real command, beside four peers on the same folds.

It needs STUDY_DATA, and torchmil from the extra `benchmarks`. What the folder --out holds already is not run again.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from ruamel.yaml import YAML
from threadpoolctl import threadpool_limits

from benchmarks import suite_data
from benchmarks.suite_peers import Peers
from study.analysis import intervals
from study.analysis.estimates import estimate
from study.analysis.predictions import Examples, Predicted, joined
from study.analysis.recommendation import merit
from study.analysis.summary import analyse
from study.record.store import Record
from trainables.storage import from_array
from trainables.targets import Classes

PEERS = ["svm", "extra_trees", "logistic", "abmil"]
COLUMNS = ["ours", *PEERS]


def tasks_of(name, folder, arguments):
    if not (folder / "tasks.json").exists():
        tasks = suite_data.write(name, folder, suite_data.FOLD_SEEDS, arguments.authors, arguments.shuffled)
        (folder / "tasks.json").write_text(json.dumps(tasks))
    return json.loads((folder / "tasks.json").read_text())[: arguments.fold_seeds]


def peers_on(tasks, folder):
    peers, paths = None, [folder / f"peers_{task['name']}.parquet" for task in tasks]
    for task, path in zip(tasks, paths, strict=True):
        if not path.exists():
            peers = peers or Peers(task)
            peers.predictions(task).to_parquet(path)
    return pd.concat(map(pd.read_parquet, paths))


def ours_on(tasks, folder, settings):
    """The study file has nothing but its tasks, unless --settings adds to it."""
    out = folder / "_".join(["study", *(f"{key}_{value}" for key, value in settings.items())])
    (folder / "study.yaml").write_text(json.dumps({"tasks": tasks, **settings}))
    if not (out / "report.html").exists():
        started, command = time.monotonic(), [sys.executable, "-m", "study.launch", folder / "study.yaml", "--out", out]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        print(f"{out}: {len(tasks)} tasks in {time.monotonic() - started:.0f} s", file=sys.stderr)
    return Record(out)


def measure(analysis, peers):
    """Return one task's figures. `ours` is the whole procedure, in which each fold chooses its own model."""
    table, names = analysis.table, from_array(analysis.table.reference["names"])
    tested, folds = table.examples, table.folds

    def scored(metric):
        return Examples(Classes(metric, tested.classes), tested.targets, tested.folds, tested.units)

    def chosen(models):
        return joined([folds[model][fold].predicted for fold, model in enumerate(models)])

    predictions = {"ours": chosen(analysis.choices)}
    runs = (run for run in analysis.record.runs() if run.pair.task == analysis.task)
    row = {"seconds ours": sum(run.outcome.seconds for run in runs)}
    for peer, rows in peers[peers.task == analysis.task].groupby("model") if peers is not None else ():
        predictions[peer] = Predicted.of(table.target, rows.set_index("example").loc[names].filter(like="prob").values)
        row[f"seconds {peer}"] = rows.seconds.sum()
    estimates = {name: estimate(scored("auroc"), predicted) for name, predicted in predictions.items()}
    for name, found in estimates.items():
        _, row[f"low {name}"], row[f"high {name}"] = intervals.of_difference(scored("auroc"), estimates["ours"], found)
        row[name] = found.score

    members = [model for model in folds if model != "ensemble"]
    best = [
        max(members, key=lambda m: merit(analysis.metric, folds[m][fold].candidate))
        for fold in range(len(tested.parts))
    ]
    row["log loss ensemble"] = scored("log_loss").values(table.models["ensemble"]).mean()
    row["log loss member"] = scored("log_loss").values(chosen(best)).mean()
    row["ensemble chosen"] = np.mean([model == "ensemble" for model in analysis.choices])
    row["any learned"] = any(summary.verdict == "learned" for summary in analysis.summaries)
    return row | {f"alone {model}": scored("auroc").values(rows).mean() for model, rows in table.models.items()}


def show(figures, counts):
    """`figures` has a row for each set: its means over the fold seeds."""

    def table(header, lines):
        print(
            "",
            *(f"| {' | '.join(cells)} |" for cells in [header, ["---", *["--:"] * (len(header) - 1)], *lines]),
            sep="\n",
        )

    means = {"mean": figures.mean(), "mean without protein": figures.drop(index="protein", errors="ignore").mean()}
    rows = [*figures.iterrows(), *means.items()]
    if "svm" in figures:
        lines = []
        for name, row in rows:
            best = row[PEERS].idxmax()
            lead = f"{row.ours - row[best]:+.3f}"
            if name not in means:
                lead += f" ({row[f'low {best}']:+.3f} to {row[f'high {best}']:+.3f})"
            seconds = " / ".join(f"{row[f'seconds {column}']:.0f}" for column in COLUMNS)
            lines.append([name, *(f"{row[column]:.3f}" for column in COLUMNS), lead, seconds])
        table(["AUROC", *COLUMNS, "ours minus the best peer", "core seconds"], lines)
    columns = ["ours", *figures.filter(like="alone "), "log loss ensemble", "log loss member", "ensemble chosen"]
    lines = [[name, *(f"{row[column]:.3f}" for column in columns), f"{row['seconds ours']:.0f}"] for name, row in rows]
    table(["", *(column.removeprefix("alone ") for column in columns), "core seconds"], lines)
    learned = (f"{name} {row['any learned'] * counts[name]:.0f} of {counts[name]}" for name, row in figures.iterrows())
    print(f'\nTasks on which any model is called "learned": {", ".join(learned)}')


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(suite_data.SETS), help="default: all")
    parser.add_argument("--out", type=Path, default=Path("runs/suite"))
    parser.add_argument("--fold-seeds", type=int, default=suite_data.FOLD_SEEDS, help="at most, for each set")
    parser.add_argument("--authors", action="store_true", help="the authors' splits of lung and kidney")
    parser.add_argument("--shuffled", action="store_true", help="shuffle the targets among the bags")
    parser.add_argument("--settings", type=YAML(typ="safe").load, default={}, help='such as "{trials: 3}"')
    parser.add_argument("--only", choices=["ours", "peers"])
    arguments, figures, counts = parser.parse_args(), {}, {}
    torch.set_num_threads(1)
    for name in arguments.sets:
        kind = "_authors" if arguments.authors else "_shuffled" if arguments.shuffled else ""
        folder = arguments.out.resolve() / f"{name}{kind}"
        tasks = tasks_of(name, folder, arguments)
        with threadpool_limits(1):
            peers = None if arguments.only == "ours" else peers_on(tasks, folder)
        if arguments.only != "peers":
            analyses = analyse(ours_on(tasks, folder, arguments.settings))[: len(tasks)]
            figures[name], counts[name] = (
                pd.DataFrame(measure(analysis, peers) for analysis in analyses).mean(),
                len(tasks),
            )
    if figures:
        show(pd.DataFrame(figures).T, counts)


if __name__ == "__main__":
    main()
