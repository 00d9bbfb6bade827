"""Turn a table with a row for each element into one with a row for each bag."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trainables.data.schema import key
from trainables.readers.arrays.listing import bag_column
from trainables.readers.text_table import BAG, TextTable


def by_sample(elements: TextTable, keys: list[str]) -> tuple[TextTable, list[tuple[str, np.ndarray]]]:
    """Return the columns that are constant among rows with equal `keys`, and the name and the rows of each such bag."""
    for name in keys:
        elements = elements.with_values(name)
    codes = pd.DataFrame({name: elements[name].codes for name in keys})
    samples = codes.groupby(list(codes)).ngroup().to_numpy()
    firsts = np.unique(samples, return_index=True)[1]
    same = {}
    for name, column in elements.columns.items():
        blank, filled = column.blank, firsts.copy()  # As in any table, one row of a sample is enough to give its value.
        filled[samples[~blank]] = np.flatnonzero(~blank)
        if ((column.codes[filled][samples] == column.codes) | blank).all():
            same[name] = column.take(filled)
    table = replace(
        elements,
        columns=same | {key(BAG): bag_column(len(firsts))},
        places=elements.places[firsts],
        rows=elements.rows[firsts],
        unusable=dict.fromkeys(elements.columns.keys() - same.keys(), "has several values within one sample"),
    )
    names = [f"sample {'/'.join(elements[name].text(row) for name in keys)}" for row in firsts]
    rows = np.split(elements.rows[samples.argsort(kind="stable")], np.bincount(samples).cumsum()[:-1])
    return table, list(zip(names, rows, strict=True))
