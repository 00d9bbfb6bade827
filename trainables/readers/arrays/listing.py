"""A table with a row for each bag, and the means to read each bag's array."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from trainables.readers.text_table import BAG, Column, TextTable

MOST_FEATURES = 50_000


class Content(NamedTuple):
    values: np.ndarray  # [elements, features]
    coordinates: np.ndarray | None = None
    rows: np.ndarray | None = None  # their places in the file, if they are not all of its rows


class Unusable(Exception):
    """A bag cannot be used. The message follows its name, as in "is empty"."""


@dataclass(frozen=True)
class Bag:
    name: str  # No other bag of its listing has it.
    version: str  # This changes whenever its content may have.
    read: Callable[[], Content]


@dataclass(frozen=True)
class Listing:
    table: TextTable
    bags: list[Bag]
    source: str | None  # This names the folder of the cache. Without one, the bags stay in memory.
    feature_names: tuple[str, ...] = ()

    def of(self, table: TextTable) -> list[Bag]:
        """Return the bag of each row of a table that was made from this listing's."""
        return [self.bags[number] for number in table[BAG].values.astype(int).to_numpy()[table[BAG].codes]]


def bag_column(count: int) -> Column:
    return Column(BAG, np.arange(count, dtype=np.int32), pd.Series(np.arange(count)).astype(str))


def version_of(path: Path) -> str:
    """The time of the last change of status also shows a file that was replaced by one of the same size and age."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
