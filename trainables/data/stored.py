"""Features that stay on disk, one file for each bag, and are scaled only when a batch asks for them.

The files are memory-mapped, so all processes of a machine share one copy, and a cohort may be larger than memory.
`trainables.readers.arrays` writes them.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from trainables.errors import InputError

BLOCK_VALUES = 2**18  # Rows are converted in blocks of about this many values, which stay in the processor's cache.
LIMIT = 10  # standard deviations; a feature that is nearly always zero must not swamp the others where it is not
MOST_MAPS = 20_000  # Linux allows a process about 65,000.


@dataclass(frozen=True)
class StoredBags:
    """The elements of a task, bag after bag. A bag is the rows of one of the user's files, or of one sample."""

    folder: Path
    bags: tuple[str | np.ndarray, ...]  # each a file in `folder`, whose suffix is its type, or the values themselves
    offsets: np.ndarray  # [bags + 1] into the elements
    moments: np.ndarray  # [bags, 2, width]: each bag's means and standard deviations
    digests: np.ndarray  # [bags] uint64, of their values

    @property
    def width(self) -> int:
        return self.moments.shape[2]

    def values(self, number: int) -> np.ndarray:
        bag = self.bags[number]
        return bag if isinstance(bag, np.ndarray) else _mapped(self.folder, bag).reshape(-1, self.width)

    def file_sizes(self) -> dict[str, int]:
        sizes = zip(self.bags, (np.diff(self.offsets) * self.width).tolist(), strict=True)
        return {name: size * _type(name).itemsize for name, size in sizes if isinstance(name, str)}

    def scaling(self, used: np.ndarray) -> np.ndarray:
        """Return [2, width]: the means over the elements that the mask selects, and one over their spreads."""
        chosen = used[self.offsets[:-1]]
        means, spreads = self.moments[chosen].astype(np.float64).transpose(1, 0, 2)
        sizes = np.diff(self.offsets)[chosen]
        mean = np.average(means, 0, sizes)
        spread = np.sqrt(np.average(np.square(spreads) + np.square(means - mean), 0, sizes))
        return np.stack([mean, 1 / np.where(spread > 1e-7 * np.abs(mean), spread, np.inf)]).astype(np.float32)


@dataclass(frozen=True)
class ScaledReals:
    """It stands for the matrix of all scaled reals: first the columns that are in memory, and then the stored ones."""

    in_memory: np.ndarray
    stored: StoredBags
    scaling: np.ndarray

    @classmethod
    def of(cls, in_memory: np.ndarray, stored: StoredBags, scaling: np.ndarray) -> "ScaledReals":
        return cls(in_memory, replace(stored, moments=stored.moments[:0]), scaling)  # Workers need no moments.

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.in_memory.shape[1] + self.stored.width

    def __len__(self) -> int:
        return len(self.in_memory)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        import torch  # It converts float16 many times as fast as NumPy does.

        result, first = np.empty((len(rows), self.shape[1]), np.float32), self.in_memory.shape[1]
        result[:, :first] = self.in_memory[rows]
        (mean, gain), step = torch.tensor(self.scaling), max(1, BLOCK_VALUES // self.stored.width)
        for start in range(0, len(rows), step):
            block, wanted = torch.from_numpy(result[start : start + step, first:]), rows[start : start + step]
            bags = self.stored.offsets.searchsorted(wanted, "right") - 1
            within = wanted - self.stored.offsets[bags]
            for begin, end in pairwise([0, *(np.flatnonzero(np.diff(bags)) + 1).tolist(), len(bags)]):
                block[begin:end] = torch.from_numpy(self.stored.values(bags[begin]).take(within[begin:end], 0))
            block.sub_(mean).mul_(gain).clamp_(-LIMIT, LIMIT)
        return result


def _type(name: str) -> np.dtype:
    return np.dtype(name.rpartition(".")[2])


@lru_cache(MOST_MAPS)
def _mapped(folder: Path, name: str) -> np.ndarray:
    """Unlike NumPy's, Arrow's maps keep no file open, and a process may have only about a thousand open."""
    import pyarrow

    try:
        with pyarrow.memory_map(str(folder / name)) as file:
            return np.frombuffer(file.read_buffer(), _type(name))
    except FileNotFoundError as error:
        raise InputError(f"{folder / name} has left the cache, or its source has changed; run it again") from error
