"""Each node of a cluster gets a task's stored bags once, from the driver's cache into its own."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from filelock import FileLock
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from trainables.data.preprocessing import Prepared
from trainables.data.stored import ScaledReals, StoredBags
from trainables.storage import building, cache_folder

PIECE_BYTES, PIECES_UNDER_WAY = 2**25, 3


def on_this_node(task: Prepared, driver_node: str) -> Prepared:
    """Return the task with its bags in a folder that this node has."""
    reals: Any = task.data.sets.reals
    if not isinstance(reals, ScaledReals) or not _missing(reals.stored):
        return task
    here = replace(reals.stored, folder=cache_folder().resolve() / "bags" / reals.stored.folder.name)
    here.folder.mkdir(0o700, parents=True, exist_ok=True)
    with FileLock(here.folder / ".lock"):  # The node's other workers wait, and then find nothing missing.
        missing = _missing(here)
        pieces = _pieces(reals.stored.folder, missing, driver_node)
        for name, size in missing.items():
            (here.folder / name).parent.mkdir(exist_ok=True)
            with building(here.folder / name) as partial, partial.open("wb") as file:
                for _ in range(0, size, PIECE_BYTES):
                    file.write(next(pieces))
    moved: Any = replace(reals, stored=here)
    return replace(task, data=replace(task.data, sets=replace(task.data.sets, reals=moved)))


def _missing(stored: StoredBags) -> dict[str, int]:
    """Return the size of each file that is not in the folder."""
    return {name: size for name, size in stored.file_sizes().items() if not _has_size(stored.folder / name, size)}


def _has_size(path: Path, size: int) -> bool:
    try:
        return path.stat().st_size == size
    except OSError:  # The driver's folder may be in another user's home.
        return False


def _pieces(folder: Path, sizes: dict[str, int], node: str) -> Iterator[bytes]:
    read = _read.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False))
    under_way: deque[Any] = deque()
    for name, size in sizes.items():
        for start in range(0, size, PIECE_BYTES):
            under_way.append(read.remote(folder / name, start))
            if len(under_way) > PIECES_UNDER_WAY:
                yield ray.get(under_way.popleft())
    yield from map(ray.get, under_way)


@ray.remote(num_cpus=0)
def _read(path: Path, start: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(PIECE_BYTES)
