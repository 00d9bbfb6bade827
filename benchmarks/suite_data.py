"""The suite's data sets, each written as a table of elements and a table of labels with its folds."""

import os
import runpy
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

EXAMPLES = Path(__file__).parents[1] / "examples"
FOLDS, SMALL, FOLD_SEEDS = 5, 200, 10  # A set of up to SMALL bags is divided FOLD_SEEDS times, and any other once.


@dataclass
class Bags:
    elements: pd.DataFrame  # with the column `bag`
    labels: pd.DataFrame  # with `bag`, `label` and, if bags belong together, `group`
    options: dict = field(default_factory=dict)  # further options of its task


def shared(name):
    return Path(os.environ["STUDY_DATA"], name)


def labelled_rows(rows, **options):
    return Bags(rows.drop(columns="label"), rows.groupby("bag", as_index=False).label.max(), options)


def musk1(folder):
    rows = pd.read_csv(shared("musk/clean1.data"), header=None).drop(columns=1).add_prefix("f")
    return labelled_rows(rows.rename(columns={"f0": "bag", "f168": "label"}).astype({"label": int}))


def elephant(folder):
    runpy.run_path(shutil.copy(EXAMPLES / "elephant.py", folder))
    return labelled_rows(pd.read_csv(folder / "elephant.csv").rename(columns={"image": "bag", "elephant": "label"}))


def protein(folder):
    return labelled_rows(pd.read_csv(shared("bags/protein.csv.gz")))


def ucsb_breast(folder):
    return labelled_rows(pd.read_csv(shared("bags/ucsb_breast.csv.gz")))


def mutagenesis(folder):
    molecules = pd.read_json(shared("mutagenesis/data.json")).rename(columns={"mutagenic": "label"})
    rows = []
    for bag, molecule in enumerate(molecules.to_dict("records")):
        for number, atom in enumerate(molecule.pop("atoms")):
            for bond in atom.pop("bonds"):
                neighbour = {f"bond_{name.removeprefix('bond_')}": value for name, value in bond.items()}
                rows.append({"bag": bag, "atom": number, **molecule, **atom, **neighbour})
    categories = dict.fromkeys(["atom_type", "bond_type", "bond_atom_type"], "category")
    return labelled_rows(pd.DataFrame(rows), member="atom", types=categories)


def slides(organ):
    import torch

    labels = pd.read_csv(shared(f"tcga/{organ}/labels.csv"))
    labels = pd.DataFrame(
        {"bag": labels.slide_id.str.removesuffix(".svs"), "label": labels.oncotree_code, "group": labels.case_id}
    )
    files = {path.stem: path for path in shared(f"tcga/{organ}/features").glob("*.pt")}
    labels = labels[labels.bag.isin(files)].drop_duplicates("bag").reset_index(drop=True)
    features = [torch.load(files[bag], weights_only=True).float().numpy() for bag in labels.bag]
    elements = pd.DataFrame(np.concatenate(features)).add_prefix("f")
    return Bags(elements.assign(bag=labels.bag.repeat(list(map(len, features))).to_numpy()), labels)


def retail(folder):
    runpy.run_path(shutil.copy(EXAMPLES / "retail.py", folder))
    lines, customers = (pd.read_csv(folder / f"retail_{name}.csv") for name in ("lines", "customers"))
    labels = pd.DataFrame({"bag": customers.CustomerID, "label": customers.returned})
    elements = lines.drop(columns="StockCode").rename(columns={"CustomerID": "bag"}).astype({"InvoiceNo": str})
    return Bags(elements, labels, {"member": "InvoiceNo"})


SETS = {
    "musk1": musk1,
    "elephant": elephant,
    "protein": protein,
    "ucsb_breast": ucsb_breast,
    "mutagenesis": mutagenesis,
    "lung": lambda folder: slides("lung"),
    "kidney": lambda folder: slides("kidney"),
    "retail": retail,
}


def write(name, folder, fold_seeds=FOLD_SEEDS, authors=False, shuffled=False):
    """Write a set's two files, and return a task for each fold seed, or for each of the authors' splits."""
    folder.mkdir(parents=True, exist_ok=True)
    bags, tasks = SETS[name](folder), []
    bags.elements.to_parquet(folder / "elements.parquet")
    common = {"task": "table", "path": str(folder / "elements.parquet"), "example": "bag", "target": "label"}
    common |= bags.options | ({"group": "group"} if "group" in bags.labels else {})
    for seed in range(fold_seeds if authors or len(bags.labels) <= SMALL else 1):
        labels = _shuffled(bags.labels, seed) if shuffled else bags.labels
        labels = _authors_split(labels, name, seed) if authors else _with_folds(labels, seed)
        labels.to_csv(path := folder / f"labels{seed}.csv", index=False)
        division = {"split": "split"} if authors else {"folds": "fold"}
        tasks.append({**common, "name": f"{name}_{seed}", "targets": str(path), **division})
    return tasks


def _with_folds(labels, seed):
    folds, splitter = np.zeros(len(labels), int), StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
    for fold, (_, test) in enumerate(splitter.split(labels, labels.label, labels.get("group", labels.index))):
        folds[test] = fold
    return labels.assign(fold=folds)


def _authors_split(labels, organ, number):
    """Their files also name slides that have no features. A slide that they do not name is left out.

    They put some patients' slides on both sides of a split, so here a group is a patient within one side.
    """
    named = pd.read_csv(shared(f"tcga/{organ}/splits/splits_{number}.csv"))[["train", "val", "test"]]
    roles = named.melt(var_name="split", value_name="bag").dropna()
    labels = labels.merge(roles, on="bag")
    return labels.assign(group=labels.group + " " + labels.split)


def _shuffled(labels, seed):
    """The bags of one group keep a common label."""
    units = labels.get("group", labels.bag)
    of_units = labels.label.groupby(units).first()
    of_units[:] = np.random.default_rng(seed).permutation(of_units.to_numpy())
    return labels.assign(label=units.map(of_units))
