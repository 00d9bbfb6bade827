"""Reading a CSV file into columns, with errors that name the file, row and column."""

from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from trainables.errors import InputError, unknown


class CsvFile:
    """Rows are numbered as a spreadsheet shows them. Without a header, columns are named 1, 2, ..."""

    def __init__(self, path: Path, header: bool) -> None:
        self.path = path
        try:
            with path.open(encoding="utf-8-sig") as file:
                blank = next((number for number, line in enumerate(file) if line.strip()), 0)
            # As text, so that 007 and NA stay what they are, and with no header, so that a long row is an error.
            cells = pd.read_csv(path, header=None, dtype=str, na_filter=False, skiprows=blank, skip_blank_lines=False)
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from error
        except (ValueError, OSError) as error:
            raise InputError(f"{path}: not a table of comma-separated values: {str(error).strip()}") from error
        cells = cells.apply(lambda column: column.str.strip())
        cells.index += 1 + blank
        filled = cells != ""
        cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
        if len(cells) <= header:
            self.fail("it has no rows of data")
        if len(cells.columns) < 3:
            self.fail(f"expected 3 or more columns separated by commas, found {len(cells.columns)}")
        cells.columns = pd.Index(cells.iloc[0] if header else [str(int(column) + 1) for column in cells.columns])
        if cells.columns.has_duplicates:
            self.fail(f'two columns are named "{cells.columns[cells.columns.duplicated()][0]}"')
        self.cells = cells.iloc[int(header) :]

    def fail(self, problem: str) -> NoReturn:
        raise InputError(f"{self.path}: {problem}")

    def name(self, wanted: str | int) -> str:
        """The column that an option names."""
        name = str(wanted).strip()
        if name not in self.cells:
            self.fail(unknown("column", name, self.cells.columns))
        return name

    def text(self, name: str) -> pd.Series:
        column = self.cells[name]
        if (column == "").any():
            self.fail(f'row {(column == "").idxmax()} has no value of "{name}"')
        return column

    def numbers(self, name: str, advice: str) -> np.ndarray:
        column = self.text(name)
        try:
            values = column.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)
        except ValueError:  # find the cell
            values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64)
        usable = np.abs(values) < 1e30
        if not usable.all():
            row, cell = next(iter(column[~usable].items()))
            self.fail(f'row {row}, column "{name}": "{cell}" is not a usable number; {advice}')
        return values
