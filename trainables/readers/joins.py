"""Joining the data to the `targets` file, with an account of how their keys matched."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trainables.data.schema import Layout, key
from trainables.readers.target_column import Labels
from trainables.readers.text_table import FILE, Column, TextTable, spelling

SHOWN = 3  # unmatched keys of each side
_SUFFIXES = (
    "csv|tsv|txt|dat|gz|jsonl?|ndjson|parquet|pq|xls[xm]?|ods|h5|pt|np[yz]|svs|ndpi|mrxs|tiff?|png|jpe?g|fcs|wav"
)


def join(data: TextTable, listed: TextTable, layout: Layout) -> tuple[TextTable, Labels]:
    """The data's rows that the file lists, with the example, member and attributes that only it knows; and its labels.

    The key is the example if both have that column, else the file of a folder, else the member.
    """
    if layout.file and not data.folder:
        data.fail("it is no folder, so it has no files for the option file to name")
    if layout.example and data.find(layout.example) and not layout.file:
        ours = theirs = layout.example
    elif data.folder:
        ours, theirs = FILE, layout.file or FILE
        if not listed.find(theirs) and not layout.file:
            listed.fail('it has no column "file"; set file to the column that names the files')
    else:
        shared = layout.example and layout.member and data.find(layout.member) and listed.find(layout.example)
        ours = theirs = str(layout.member) if shared else data.example_name(layout)
    data, listed = data.with_values(ours), listed.with_values(theirs)
    keys, notes = _matches(data, data[ours], listed, listed[theirs])
    unlisted = keys[data[ours].codes] < 0
    keys = keys[data[ours].codes[~unlisted]]
    data = data.without(unlisted, f'{listed.name} does not list their "{data[ours].name}"')

    for name in filter(data.find, layout.attributes):
        data.fail(f'it has a column "{name}" too; attributes are for columns that only {listed.source} has')
    brought = [name for name in (layout.example, layout.member) if name and not data.find(name) and listed.find(name)]
    by_key, columns = Labels(listed, listed[theirs]), {}
    for name in [*brought, *layout.attributes]:
        texts = by_key.texts(listed[name]).reindex(listed[theirs].values).fillna("")
        column = replace(listed[name], codes=np.arange(len(texts)), source=listed.source).renamed(texts)
        columns[key(name)] = column.take(keys)
    data = replace(data, columns=data.columns | columns, notes=[*data.notes, *notes, *listed.source_notes()])

    if key(layout.example) in columns:
        listed = listed.with_values(str(layout.example))
        return data, Labels(listed, listed[layout.example], theirs)
    names = listed[theirs].values.copy()  # each key stands for its example, as the data spells that
    example = data[data.example_name(layout)]
    by_key = Labels(data, Column(theirs, keys, names))
    return data, Labels(listed, listed[theirs].renamed(names.map(by_key.texts(example)).fillna(names)), theirs)


def _matches(data: TextTable, ours: Column, listed: TextTable, theirs: Column) -> tuple[np.ndarray, list[str]]:
    """For each of our keys its place among theirs, or -1. Where no other key is spelled alike, spelling may differ."""
    found = pd.Index(theirs.values).get_indexer(pd.Index(ours.values))
    respelled = np.flatnonzero(found < 0)
    if len(respelled):
        mine, others = (
            spelling(side.values.str.replace(rf"(?i)(\.({_SUFFIXES}))+$", "", regex=True)) for side in (ours, theirs)
        )
        respelled = respelled[mine.iloc[respelled].isin(others)]
        doubtful = mine.duplicated(keep=False) | mine.isin(others[others.duplicated()])
        for place in respelled[doubtful.iloc[respelled]][:1]:
            alike = [_listed(side.values[plain == mine[place]]) for side, plain in ((ours, mine), (theirs, others))]
            data.fail(f'"{ours.name}" has {alike[0]}, and {listed.source} has {alike[1]}; spell them alike in both')
        unique = others.drop_duplicates()
        found[respelled] = unique.index[pd.Index(unique).get_indexer(pd.Index(mine.iloc[respelled]))]

    unmatched = ours.values[found < 0], theirs.values.drop(found[found >= 0])
    if len(unmatched[0]) == len(found):
        sides = f'it has {_listed(unmatched[0])}, and "{theirs.name}" there has {_listed(unmatched[1])}'
        data.fail(f'no "{ours.name}" matches {listed.source}: {sides}')
    note = f'{(found >= 0).sum():,} of {len(found):,} values of "{ours.name}" match "{theirs.name}" in {listed.name}'
    if len(respelled):
        pair = f'"{ours.values[respelled[0]]}" and "{theirs.values[found[respelled[0]]]}"'
        note += f"; {len(respelled):,} of them differ in spelling, such as {pair}"
    for keys, where in zip(unmatched, ("the data", "that file"), strict=True):
        note += f"; {len(keys):,} only in {where}: {_listed(keys)}" if len(keys) else ""
    return found, [note]


def _listed(keys: pd.Series) -> str:
    return ", ".join(f'"{text[:60]}"' for text in keys[:SHOWN]) + (", ..." if len(keys) > SHOWN else "")
