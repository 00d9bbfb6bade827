"""New data for a model of arrays as a DataFrame, as MLflow serves it: the column `features` holds each row's vector."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from trainables.data.schema import Dialect, Layout
from trainables.errors import InputError
from trainables.readers import records
from trainables.readers.arrays.listing import Bag, Content, Listing, Unusable
from trainables.readers.arrays.samples import by_sample
from trainables.readers.text_table import FILE, Column, TextTable

FEATURES, NAME = "features", "the DataFrame"


def listing(frame: pd.DataFrame, layout: Layout, dialect: Dialect) -> Listing:
    if FEATURES not in frame:
        raise InputError(f'{NAME}: the model takes arrays, so it needs a column "{FEATURES}" with a vector in each row')
    others = records.from_frame(frame.drop(columns=FEATURES))
    columns = [Column.of(NAME, name, values) for name, values in zip(others.column_names, others.columns, strict=True)]
    if FILE not in others.column_names:
        columns.append(Column.constant(FILE, NAME, len(frame)))
    rows = TextTable.of(NAME, columns, np.arange(len(frame)) + 1, dialect)
    table, samples = by_sample(rows, [str(name) for name in (FILE, layout.example, layout.member) if rows.find(name)])
    bags = [Bag(name, "", partial(_read, frame[FEATURES], places)) for name, places in samples]
    return Listing(replace(table, folder=layout.in_folder), bags, None)


def _read(vectors: pd.Series, rows: np.ndarray) -> Content:
    try:
        return Content(np.array(vectors.iloc[rows].tolist(), np.float32), None, rows)
    except (ValueError, TypeError) as error:
        raise Unusable("has rows that are not vectors of numbers, all of one length") from error
