"""Write the stored studies of a release: python tests/formats/write.py CHECKOUT ARCHIVE.tar.xz

CHECKOUT holds that release's code. All data is made up. Beside each study folder the archive has the study file,
the data, and the predictions that the release gave. Reports are left out, since they are large and are made again.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

SPACE = "space: {hidden_size: {low: 4, high: 8}, truncate_k: [2, all], mc_samples: [1, 2], batch_size: [16]}\n"
BUDGET = "trials: 2\nepochs: 9\nseeds: 2\n" + SPACE
TABLE = "task: table, path: visits.csv, example: patient, member: visit"
STUDIES = {
    "one_split": f"""models: [deepsets, hats]
tasks:
  - {{{TABLE}, name: rare, target: rare, ignore: [ill, count, clinic], folds: 1}}
  - {{{TABLE}, name: count, target: count, ignore: [ill, rare, clinic], folds: 1}}
{BUDGET}""",
    "folds": f"""models: [deepsets, hats]
tasks:
  - {{{TABLE}, name: ill, target: ill, ignore: [rare, count], group: clinic, folds: 3, metric: auroc}}
{BUDGET}""",
    "interrupted": f"""models: [deepsets, "own:Mean"]
tasks:
  - {{{TABLE}, name: rare, target: rare, ignore: [ill, count, clinic], folds: 1, metric: balanced_accuracy}}
trials: 3
epochs: 150
patience: null
seeds: 2
checkpoint_seconds: 0.05
{SPACE}""",
    "hyperlink": "models: [deepsets]\ntasks: [{task: hyperlink, m: 2, examples: 60}]\ntrials: 1\nepochs: 3\nseeds: 1\n"
    + SPACE,
}
OWN = """from torch import nn


class Mean(nn.Module):
    def __init__(self, shape, hidden_size):
        super().__init__()
        self.features = nn.Sequential(nn.Linear(shape.reals, hidden_size), nn.ReLU())
        self.head = nn.Linear(hidden_size, shape.outputs)

    def forward(self, batch):
        return self.head(batch.flat.sum(self.features(batch.reals)) / batch.flat.sizes.clamp(min=1)[:, None])
"""


def write_data(home):
    rng, patient = np.random.default_rng(0), np.arange(900) % 150
    level = rng.normal(size=150)
    rows = {
        "patient": [f"p{i:03}" for i in patient],
        "visit": rng.integers(2, size=900),
        "clinic": [f"c{i % 25}" for i in patient],
        "dose": (level[patient] + rng.normal(size=900)).round(2),
        "drug": rng.choice(["a", "b", "c"], 900),
        "ill": np.where(level > 0, "yes", "no")[patient],
        "rare": (level > 0.8)[patient] * 1,
        "count": rng.poisson(np.exp(level - 0.7))[patient],
    }
    pd.DataFrame(rows).to_csv(home / "visits.csv", index=False)
    (home / "cora").mkdir()
    nx.write_edgelist(nx.planted_partition_graph(4, 15, 0.5, 0.03, seed=0), home / "cora/cora.cites", data=False)
    nodes = pd.DataFrame(rng.normal(size=(8, 256)).round(1), columns=[f"real{i + 1}" for i in range(256)])
    nodes.assign(example=np.arange(8) // 4, member=np.arange(8) // 2).to_csv(home / "nodes.csv", index=False)
    (home / "own.py").write_text(OWN)


def main(checkout, archive):
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as cache:
        home = Path(scratch)
        variables = {"PYTHONPATH": f"{checkout}{os.pathsep}{home}", "STUDY_DATA": scratch, "STUDY_CACHE": cache}
        options = {"cwd": home, "env": os.environ | variables}
        write_data(home)
        for name, text in STUDIES.items():
            (home / f"{name}.yaml").write_text(text)
            launch = subprocess.Popen([sys.executable, "-m", "study.launch", f"{name}.yaml", "--out", name], **options)
            while name == "interrupted" and launch.poll() is None:
                if any(home.glob(f"{name}/models/*/[!.]*.npz")) and any(home.glob(f"{name}/checkpoints/[!.]*")):
                    launch.terminate()
                    break
                time.sleep(0.02)
            assert (launch.wait() > 128) if name == "interrupted" else launch.wait() == 0
            data = "nodes.csv" if name == "hyperlink" else "visits.csv"
            for model in home.glob(f"{name}/models/*/*.npz"):
                task = model.parent.name
                predict = [sys.executable, "-m", "study.predict"]
                out = f"predictions/{name}/{task}"
                subprocess.run([*predict, model, data, "--out", f"{out}/{model.stem}.csv"], check=True, **options)
                subprocess.run([*predict, name, data, "--task", task, "--out", f"{out}.csv"], check=True, **options)
        with tarfile.open(archive, "w:xz") as stored:
            for path in sorted(home.rglob("*")):
                if path.is_file() and path.name != "report.html" and path.suffix != ".pyc":
                    stored.add(path, path.relative_to(home))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
