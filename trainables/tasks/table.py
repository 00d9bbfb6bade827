"""The task for a user's own file. The code that reads it is in trainables.readers."""

from dataclasses import dataclass

import numpy as np

from trainables.data import Dataset
from trainables.readers.options import TableOptions


@dataclass(frozen=True, kw_only=True)
class Table(TableOptions):
    def load(self, rng: np.random.Generator) -> Dataset:
        from trainables.readers import loading  # pandas is slow to import, and only this task needs it

        return loading.load(self, rng)
