"""A small made-up cohort of slides, and the ways in which people save one."""

import h5py
import numpy as np
import pandas as pd
import torch

from trainables.tasks import TASKS

WIDTH, PLANTED = 6, 2


def cohort(patients=40, seed=0, prefix="P"):
    """Every third patient has two slides. In the slides of a sick one, the first PLANTED rows are unusual."""
    rng, slides, rows = np.random.default_rng(seed), {}, []
    for number in range(patients):
        for slide in range(1 + (number % 3 == 0)):
            values = rng.normal(size=(rng.integers(8, 20), WIDTH))
            values[:PLANTED, :3] += 4 * (number % 2)
            slides[name := f"{prefix}-{number}.v{slide}"] = values.astype(np.float16)
            rows.append({"slide_id": f"{name}.svs", "case_id": f"{prefix}-{number}", "sick": ["no", "yes"][number % 2]})
    labels = pd.DataFrame(rows)
    return slides, labels.assign(age=labels.case_id.map(lambda name: 40 + int(name.rpartition("-")[2]) * 7 % 31))


def coordinates(count):
    return 256 * np.column_stack([np.arange(count) % 5, np.arange(count) // 5])


def _h5(path, **arrays):
    with h5py.File(f"{path}.h5", "w") as file:
        file.update(arrays)


SAVERS = {
    "clam": lambda path, x: _h5(path, features=x.astype(np.float32), coords=coordinates(len(x))),
    "stamp": lambda path, x: _h5(path, feats=x, coords=coordinates(len(x)) / 2),
    "pt": lambda path, x: torch.save(torch.tensor(x).float(), f"{path}.pt"),
    "pt with names": lambda path, x: torch.save({"features": torch.tensor(x)[None]}, f"{path}.pt"),
    "npy": lambda path, x: np.save(f"{path}.npy", x),
    "npy in other orders": lambda path, x: np.save(f"{path}.npy", np.asfortranarray(x[::-1], ">f8")),
    "npz": lambda path, x: np.savez_compressed(f"{path}.npz", x),
}


def save(home, slides, labels, form="clam"):
    """Return the options of a task in which a patient is an example, and a slide a member set."""
    (home / "features").mkdir(parents=True)
    for name, values in slides.items():
        SAVERS[form](home / "features" / name, values)
    labels.to_csv(home / "labels.csv", index=False)
    paths = {"path": home / "features", "targets": home / "labels.csv"}
    return paths | {"file": "slide_id", "example": "case_id", "member": "slide_id", "target": "sick"}


def load(**options):
    return TASKS["table"](**options).load(np.random.default_rng(0))
