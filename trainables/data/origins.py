"""Where each element stands in the user's files. Sets are sorted by content, so they do not tell."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Origins:
    files: tuple[str, ...]  # the names of a folder's files; none if the data is one file
    file: np.ndarray  # [elements] into `files`
    row: np.ndarray  # [elements], counted from 0 among its file's rows of data
    coordinates: np.ndarray | None = None  # [elements, 2], which is NaN for an element that has none
    table_row: np.ndarray | None = None  # [elements] into the table that they were read through

    def describe(self, element: int) -> str:
        return f"row {self.row[element]}" + (f" of {self.files[self.file[element]]}" if self.files else "")
