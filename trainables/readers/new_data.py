"""Read new data for an exported model, as the study read its own."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from trainables.data import Sets
from trainables.data.origins import Origins
from trainables.data.schema import Dialect, Schema
from trainables.errors import InputError
from trainables.readers import encoding, sources
from trainables.readers.arrays import bags
from trainables.readers.sources import Source
from trainables.readers.target_column import Labels
from trainables.readers.text_table import FILE, Column, TextTable


@dataclass(frozen=True)
class NewData:
    source: Source
    table: TextTable
    listed: Labels | None  # of the `targets` file
    names: Column  # Its values name the examples, in the order of the sets.
    sets: Sets
    origins: Origins
    notes: list[str]
    sections: Column | None  # each element's member set, if one file holds several with coordinates of their own
    found: dict[str, Any] = field(default_factory=dict)  # what the model that read it has worked out so far


def read(
    source: Source, targets: Source | None, schema: Schema, ordered: bool, dialect: Dialect, target: str | None = None
) -> NewData:
    """`target` names a column of the labels, if the data is to be scored."""
    layout, notes = schema.layout, []
    if isinstance(source, Path) and not source.exists():
        raise InputError(f"no file at {source}")
    if isinstance(source, Path) and bags.holds_arrays(source) != bool(schema.array_width):
        wanted = f"arrays of {schema.array_width:,} features" if schema.array_width else "a table"
        raise InputError(f"{source}: the model takes {wanted}, as its study did")
    arrays = bags.listing(source, layout, dialect, schema.feature_names) if schema.array_width else None
    if arrays and arrays.table.unit == FILE and targets is None and layout.joined:
        if layout.attributes:
            arrays.table.fail(f'the model also needs "{layout.attributes[0]}"; give a file with it as --targets')
        notes.append(f'each file is an example; to join them by "{layout.example or layout.member}", give --targets')
        layout = replace(layout, example=None, member=None, joined=())
    table, listed = sources.read_examples(arrays.table if arrays else source, targets, layout, dialect, target)
    stored = bags.Bags.read(arrays, table, schema.array_width) if arrays else None
    table = stored.table if stored else table
    grouping = encoding.Grouping.of(table, layout)
    sets, origins, differences = encoding.encode(table, grouping, schema, ordered, bags=stored)
    member, sections = table.find(layout.member), None
    if member and origins.coordinates is not None and origins.table_row is not None and table.unit != FILE:
        sections = member.take(origins.table_row)
    return NewData(source, table, listed, grouping.names, sets, origins, [*notes, *table.notes, *differences], sections)
