"""Each bag is read once, and kept under STUDY_CACHE in the form that training maps into memory.

A bag has two files there. One holds its rows, sorted by their bytes so that their order in the source cannot matter.
It is named by its content, so a running study keeps it if the user's file is only touched. The other holds the bag's
version and its `Entry`, which is all that a later launch needs to read.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from trainables.data.stored import BLOCK_VALUES
from trainables.errors import InputError
from trainables.readers.arrays.listing import MOST_FEATURES, Bag, Content, Listing, Unusable
from trainables.storage import (
    Arrays,
    Unreadable,
    as_array,
    building,
    cache_folder,
    from_array,
    load_arrays,
    save_arrays,
)

UNUSED_SECONDS = 30 * 24 * 3600  # After this, the bags of a whole source are deleted.
LAYOUT = 1  # of the cache's files; another number makes every bag be read again


@dataclass(frozen=True)
class Entry:
    values: str | np.ndarray  # as in StoredBags.bags
    rows: np.ndarray  # each element's place in the user's file
    coordinates: np.ndarray  # [elements, 2], or empty
    moments: np.ndarray  # [2, width]
    digest: np.ndarray


def folder_of(listing: Listing) -> Path:
    return cache_folder().resolve() / "bags" / _digest(f"{LAYOUT} {listing.source}")


def entries(listing: Listing, bags: list[Bag]) -> list[Entry | Unusable]:
    """Return each bag's entry, or why it cannot be used. Only bags that are new or changed are read."""
    folder = None if listing.source is None else folder_of(listing)
    found: list[Entry | Unusable | None] = [_cached(folder, bag) if folder else None for bag in bags]
    if folder:
        with suppress(OSError):  # It may be new, or read-only.
            os.utime(folder)
    missing = [place for place, entry in enumerate(found) if entry is None]
    if folder and missing:
        _prepare(folder, listing)
    for place in tqdm(missing, "Reading", unit=" bags", delay=2, mininterval=0.5, leave=False):
        try:
            found[place] = _store(_checked(bags[place].read()), folder, bags[place])
        except Unusable as problem:
            found[place] = problem
    return [entry for entry in found if entry is not None]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:24]


def _name(bag: Bag) -> str:
    """Subfolders keep each folder small."""
    digest = _digest(bag.name)
    return f"{digest[:2]}/{digest[2:]}"


def _cached(folder: Path, bag: Bag) -> Entry | None:
    with suppress(Unreadable, OSError):
        arrays = load_arrays(folder / f"{_name(bag)}.npz")
        version, name, size = from_array(arrays.pop("source"))
        if version == bag.version and (folder / name).stat().st_size == size:
            return Entry(name, **arrays)
    return None


def _prepare(folder: Path, listing: Listing) -> None:
    """Make the folder, which is private since it holds users' data. Delete bags that have gone, and unused sources."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}; set STUDY_CACHE to a folder") from error
    current = set(map(_name, listing.bags))
    for path in folder.glob("*/[!.]*"):
        if f"{path.parent.name}/{path.name.partition('.')[0]}" not in current:
            path.unlink(missing_ok=True)
    for other in folder.parent.iterdir():
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > UNUSED_SECONDS:
                shutil.rmtree(other)


def _checked(content: Content) -> Content:
    """Return the values as a matrix of float16 if that loses nothing, and of float32 otherwise."""
    values, coordinates, rows = content
    if values.dtype.kind not in "fiub":
        raise Unusable("does not hold numbers")
    if not values.size:
        raise Unusable("is empty")
    if values.ndim not in (1, 2) and values.shape[:-2] != (1,):
        raise Unusable(f"has the shape {values.shape}, and not (elements, features)")
    values = values.reshape(-1, values.shape[-1])
    if values.shape[1] > MOST_FEATURES:
        raise Unusable(f"has {values.shape[1]:,} features, and the limit is {MOST_FEATURES:,}")
    if coordinates is not None:
        coordinates = coordinates.reshape(-1, *coordinates.shape[-1:])
        if coordinates.ndim != 2 or coordinates.shape[1] < 2 or len(coordinates) != len(values):
            raise Unusable(f"has {len(values):,} rows, but coordinates of the shape {coordinates.shape}")
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(values, np.float16 if values.dtype == np.float16 else np.float32)
        if values.dtype != np.float16 and all((part.astype(np.float16) == part).all() for part in _blocks(values)):
            values = values.astype(np.float16)
    return Content(values, coordinates, np.arange(len(values)) if rows is None else rows)


def _blocks(values: np.ndarray, width: int | None = None) -> Iterator[np.ndarray]:
    step = max(1, BLOCK_VALUES // (width or values.shape[1]))
    return (values[start : start + step] for start in range(0, len(values), step))


def _store(content: Content, folder: Path | None, bag: Bag) -> Entry:
    values, coordinates, rows = content
    assert rows is not None
    order = values.view(f"V{values[0].nbytes}")[:, 0].argsort(kind="stable")
    arrays: Arrays = {
        "rows": rows[order].astype(np.int32),
        "coordinates": np.zeros(0) if coordinates is None else coordinates[order, :2].astype(np.float64),
    }
    if folder is None:
        return Entry(values[order], **arrays, **_summary(values, order, lambda block: None))
    stem = folder / _name(bag)
    unnamed = stem.with_suffix(f".new{os.getpid()}")
    try:
        stem.parent.mkdir(exist_ok=True)
        with building(unnamed) as partial, partial.open("wb") as file:
            arrays |= _summary(values, order, lambda block: file.write(block.data))
        name = f"{_name(bag)}.{arrays['digest'][0]:x}.{values.dtype}"
        unnamed.replace(folder / name)
        save_arrays(stem.with_suffix(".npz"), {"source": as_array([bag.version, name, values.nbytes]), **arrays})
        for outdated in set(stem.parent.glob(f"{stem.name}.*.float*")) - {folder / name}:
            outdated.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}; STUDY_CACHE can name another place") from error
    return Entry(name, **arrays)


def _summary(values: np.ndarray, order: np.ndarray, write: Callable[[np.ndarray], object]) -> dict[str, np.ndarray]:
    """Write the rows in this order, and return their moments and their digest. All is done in one pass."""
    import torch

    digest, first = hashlib.sha256(repr(values.shape).encode()), torch.tensor(values[order[0]]).float()
    sums = torch.zeros(2, len(first), dtype=torch.float64)
    for rows in _blocks(order, len(first)):
        block = values.take(rows, 0)
        write(block)
        digest.update(block.data)
        deviations = torch.from_numpy(block).float() - first
        sums += torch.stack([deviations.sum(0), deviations.square_().sum(0)])
    if not sums.isfinite().all():
        raise Unusable("has values that are not finite, or beyond 1e18")
    mean, square = sums / len(values)
    moments = torch.stack([first + mean, (square - mean.square()).clamp(min=0).sqrt()]).float().numpy()
    return {"moments": moments, "digest": np.frombuffer(digest.digest(), np.uint64)[:1]}
