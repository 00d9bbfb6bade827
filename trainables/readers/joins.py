"""Join the data to the `targets` file, with notes on how their keys matched."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trainables.data.schema import Layout, key
from trainables.readers.target_column import Labels
from trainables.readers.text_table import BAG, FILE, Column, TextTable, normalize_spelling

MOST_SHOWN = 3  # the most keys of each side that a message quotes
_SUFFIXES = (
    "csv|tsv|txt|dat|gz|jsonl?|ndjson|parquet|pq|xls[xm]?|ods|fcs|wav|h5|hdf5|pth?|np[yz]"
    "|svs|ndpi|mrxs|scn|vms|vsi|czi|bif|isyntax|dcm|ome|(qp)?tiff?|png|jpe?g"
)


def join(data: TextTable, listed: TextTable, layout: Layout) -> tuple[TextTable, Labels]:
    """Return the rows of `data` that the `targets` file (`listed`) lists, and that file's labels.

    The rows gain the example, member and attribute columns that only `listed` has. The join key is the example if both
    tables have that column, otherwise the file if the data is a folder, and otherwise the member.
    """
    if layout.file and not data.folder:
        data.fail("it is no folder, so it has no files for the option file to name")
    if layout.example and data.find(layout.example) and not layout.file:
        data_key = listed_key = layout.example
    elif data.folder:
        data_key, listed_key = FILE, layout.file or FILE
        if not listed.find(listed_key) and not layout.file:
            listed.fail('it has no column "file"; set file to the column that names the files')
    else:
        shared = layout.example and layout.member and data.find(layout.member) and listed.find(layout.example)
        data_key = listed_key = str(layout.member) if shared else data.example_name(layout)
    data, listed = data.with_values(data_key), listed.with_values(listed_key)
    keys, notes = _match_keys(data, data[data_key], listed, listed[listed_key])
    unlisted = keys[data[data_key].codes] < 0
    keys = keys[data[data_key].codes[~unlisted]]
    data = data.without(unlisted, f'{listed.name} does not list their "{data[data_key].name}"')

    attributes = [name for name in layout.attributes if listed.find(name) or not (data.find(BAG) and data.find(name))]
    for name in filter(data.find, attributes):
        data.fail(f'it has a column "{name}" too; attributes are for columns that only {listed.source} has')
    only_listed = [
        name for name in (layout.example, layout.member) if name and not data.find(name) and listed.find(name)
    ]
    by_key, columns = Labels(listed, listed[listed_key]), {}
    for name in [*only_listed, *attributes]:
        texts = by_key.texts(listed[name]).reindex(listed[listed_key].values).fillna("")
        column = replace(listed[name], codes=np.arange(len(texts)), source=listed.source).renamed(texts)
        columns[key(name)] = column.take(keys)
    data = replace(data, columns=data.columns | columns, notes=[*data.notes, *notes, *listed.source_notes()])

    if key(layout.example) in columns:
        listed = listed.with_values(str(layout.example))
        return data, Labels(listed, listed[layout.example], listed_key)
    names = listed[listed_key].values.copy()  # each key is replaced below by its example's name, as the data spells it
    example = data[data.example_name(layout)]
    by_key = Labels(data, Column(listed_key, keys, names))
    return data, Labels(listed, listed[listed_key].renamed(names.map(by_key.texts(example)).fillna(names)), listed_key)


def _match_keys(data: TextTable, ours: Column, listed: TextTable, theirs: Column) -> tuple[np.ndarray, list[str]]:
    """Return the index in `theirs` of each key in `ours` (-1 if it has none), and a note on the matches.

    Keys that differ in spelling or file extension also match, provided that no other key is spelled alike. So do the
    names of files if only one side gives their folders.
    """
    matches = pd.Index(theirs.values).get_indexer(pd.Index(ours.values))
    respelled = np.flatnonzero(matches < 0)
    if len(respelled):
        ignored = rf"(\.({_SUFFIXES}))+$"
        in_folders = [side.values.str.contains(r"[/\\]").any() for side in (ours, theirs)]
        if ours.name == FILE and in_folders[0] != in_folders[1]:
            ignored += r"|^.*[/\\]"
        our_spellings, their_spellings = (
            normalize_spelling(side.values.str.replace(f"(?i){ignored}", "", regex=True)) for side in (ours, theirs)
        )
        respelled = respelled[our_spellings.iloc[respelled].isin(their_spellings)]
        their_duplicates = their_spellings[their_spellings.duplicated()]
        ambiguous = our_spellings.duplicated(keep=False) | our_spellings.isin(their_duplicates)
        for place in respelled[ambiguous.iloc[respelled]][:1]:
            alike = [
                _first_few(side.values[plain == our_spellings[place]])
                for side, plain in ((ours, our_spellings), (theirs, their_spellings))
            ]
            data.fail(f'"{ours.name}" has {alike[0]}, and {listed.source} has {alike[1]}; spell them alike in both')
        unique = their_spellings.drop_duplicates()
        matches[respelled] = unique.index[pd.Index(unique).get_indexer(pd.Index(our_spellings.iloc[respelled]))]

    unmatched = ours.values[matches < 0], theirs.values.drop(matches[matches >= 0])
    if len(unmatched[0]) == len(matches):
        sides = f'it has {_first_few(unmatched[0])}, and "{theirs.name}" there has {_first_few(unmatched[1])}'
        data.fail(f'no "{ours.name}" matches {listed.source}: {sides}')
    matched = (matches >= 0).sum()
    note = f'{matched:,} of {len(matches):,} values of "{ours.name}" match "{theirs.name}" in {listed.name}'
    if len(respelled):
        pair = f'"{ours.values[respelled[0]]}" and "{theirs.values[matches[respelled[0]]]}"'
        note += f"; {len(respelled):,} of them differ in spelling, such as {pair}"
    for keys, where in zip(unmatched, ("the data", "that file"), strict=True):
        if len(keys):
            note += f"; {len(keys):,} only in {where}: {_first_few(keys)}"
    return matches, [note]


def _first_few(keys: pd.Series) -> str:
    return ", ".join(f'"{text[:60]}"' for text in keys[:MOST_SHOWN]) + (", ..." if len(keys) > MOST_SHOWN else "")
