"""A folder with an array for each bag, as CLAM, TRIDENT and STAMP write it.

All three write HDF5 with `coords`, and with `features` or, in STAMP, `feats`. CLAM also saves the features as .pt.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from trainables.data.schema import Dialect, Layout
from trainables.errors import InputError
from trainables.readers import folders
from trainables.readers.arrays.listing import Bag, Content, Listing, Unusable, bag_column, version_of
from trainables.readers.text_table import FILE, FOLDER, Column, TextTable

SUFFIXES = (".h5", ".hdf5", ".pt", ".pth", ".npy", ".npz")
FEATURES, COORDINATES = ("features", "feats"), "coords"


def listing(path: Path, layout: Layout, dialect: Dialect) -> Listing:
    """`path` is a folder, or one of its files."""
    folder, names, notes = path.parent, [Path(path.name)], []
    if path.is_dir():
        folder = path
        if (path / "h5_files").is_dir() and (path / "pt_files").is_dir():
            folder, notes = path / "h5_files", ["read from h5_files, which has the coordinates that pt_files lacks"]
        names = folders.names(folder)
    if others := [str(name) for name in names if name.suffix.lower() not in SUFFIXES]:
        notes.append(f"{len(others):,} files left out, since they are no arrays: {folders.first_few(others)}")
    labelled: dict[str, Path] = {}
    for name in (name for name in names if name.suffix.lower() in SUFFIXES):
        if (other := labelled.setdefault(folders.label(name), name)) != name:
            raise InputError(f"{folder / name}: {other} has the same name; keep one")
    texts = {FILE: list(labelled), FOLDER: [name.parent.as_posix() for name in labelled.values()]}
    columns = [Column.of(path, name, pa.array(values, pa.string())) for name, values in texts.items()]
    table = TextTable.of(path, [*columns, bag_column(len(labelled))], np.arange(len(labelled)), dialect, FILE)
    bags = [
        Bag(str(name), version_of(folder / name), partial(read, folder / name, layout)) for name in labelled.values()
    ]
    source = repr((str(path.resolve()), layout.features, layout.coordinates))
    return Listing(replace(table, folder=True, notes=notes), bags, source)


def read(path: Path, layout: Layout) -> Content:
    if not path.stat().st_size:
        raise Unusable("is empty")
    try:
        if path.suffix.lower() in (".h5", ".hdf5"):
            import h5py

            with h5py.File(path) as file:
                return _content(file, layout)
        if path.suffix.lower() in (".pt", ".pth"):
            import torch

            return _content(torch.load(path, "cpu", weights_only=True), layout)
        with path.open("rb") as opened:
            return _content(np.load(opened), layout)
    except (Unusable, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except Exception as error:  # Each library has many ways to say so.
        raise Unusable(f"is cut short, damaged or more than plain arrays ({type(error).__name__})") from error


def _content(saved: Any, layout: Layout) -> Content:
    """`saved` is an array, or holds arrays by name."""
    if not isinstance(saved, Mapping):
        return Content(_array(saved))
    place = layout.coordinates[0] if layout.coordinates else COORDINATES
    others = [name for name in saved if name != place]
    wanted = [layout.features] if layout.features else [*FEATURES, *(others if len(others) == 1 else [])]
    name = next((name for name in wanted if name in saved), None)
    if name is None:
        held = ", ".join(map(str, saved)) or "nothing"
        raise Unusable(f'has no "{wanted[0]}", but {held}; the option features names the array')
    if layout.coordinates and place not in saved:
        raise Unusable(f'has no coordinates "{place}"')
    return Content(_array(saved[name]), _array(saved[place]) if place in saved else None)


def _array(saved: Any) -> np.ndarray:
    if hasattr(saved, "detach"):  # NumPy has no bfloat16.
        saved = saved.detach().float() if str(saved.dtype) == "torch.bfloat16" else saved.detach()
    return np.asarray(saved.numpy() if hasattr(saved, "numpy") else saved)
