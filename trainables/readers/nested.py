"""Flatten nested records into a long table: one row per element, with the fields of its member set and example."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trainables.data.schema import Dialect, Layout, key
from trainables.errors import InputError, unknown
from trainables.readers.text_table import MEMBER, RECORD, Column, TextTable, require_size

Fields = list[tuple[str, pa.Array]]


def flatten(source: object, records: pa.Table, layout: Layout, dialect: Dialect, numbers: set[str]) -> TextTable:
    """Return the records as a table with one row per element.

    The fields of the objects in a list are named list.field. An empty list becomes one element with no values.
    """
    fields = [
        (name, column.combine_chunks()) for name, column in zip(records.column_names, records.columns, strict=True)
    ]
    member = next((values for name, values in fields if key(name) == key(layout.member)), None)
    member_is_list = member is not None and (_is_list(member) or pa.types.is_null(member.type))
    lists = [name for name in (layout.member if member_is_list else None, layout.element) if name]
    places, prefix, columns = np.arange(len(records)) + 1, "", list[Column]()
    if not layout.example:
        columns.append(Column.of(source, RECORD, pa.array(places)))
    for depth, name in enumerate(lists):
        inner, fields = _take_list(source, fields, name)
        columns += _columns(source, fields, prefix, numbers)
        if depth:
            columns.append(Column.of(source, MEMBER, pa.array(np.arange(len(inner)))))
        lengths = pc.list_value_length(inner).fill_null(0).to_numpy().astype(np.int64)
        require_size(source, int(lengths.clip(min=1).sum()), len(columns))
        parents = np.arange(len(inner)).repeat(lengths.clip(min=1))
        filled = lengths[parents] > 0
        items = inner.flatten().take(pa.array(filled.cumsum() - 1, mask=~filled))
        columns, places = [replace(column, codes=column.codes[parents]) for column in columns], places[parents]
        fields, prefix = _fields(items), name
    table = TextTable.of(source, [*columns, *_columns(source, fields, prefix, numbers)], places, dialect, RECORD)
    return replace(table, member_is_list=member_is_list)


def _fields(values: pa.Array) -> Fields:
    """Return the fields of an array of objects. Any other array is a single field without a name."""
    if not pa.types.is_struct(values.type):
        return [("", values)]
    return [(field.name, part) for field, part in zip(values.type, values.flatten(), strict=True)]


def _take_list(source: object, fields: Fields, name: str) -> tuple[pa.Array, Fields]:
    """Return the list field called `name`, and the other fields. An unnamed field (a list in a list) matches too."""
    place = next((i for i, (field, _) in enumerate(fields) if key(field) in (key(name), "")), None)
    if place is None:
        raise InputError(f"{source}: {unknown('field', name, (field for field, _ in fields), 'it has')}")
    values = fields[place][1]
    if pa.types.is_null(values.type):
        values = pa.nulls(len(values), pa.list_(pa.null()))
    if not _is_list(values):
        raise InputError(f'{source}: "{name}" must hold a list')
    return values, fields[:place] + fields[place + 1 :]


def _columns(source: object, fields: Fields, prefix: str, numbers: set[str]) -> list[Column]:
    """Return the fields as columns. Names that differ only in case are merged, and no record may have both."""
    merged: dict[str, tuple[str, pa.Array]] = {}
    for name, values in _leaves(source, fields, prefix):
        if key(name) in merged:
            name, earlier = merged[key(name)]
            if pc.any(pc.and_(earlier.is_valid(), values.is_valid())).as_py():
                raise InputError(f'{source}: two fields are named "{name}", apart from their case; rename one')
            values = pc.coalesce(earlier, values.cast(earlier.type))
        merged[key(name)] = (name, values)
    return [Column.of(source, name, values, numbers) for name, values in merged.values()]


def _leaves(source: object, fields: Fields, prefix: str) -> Iterator[tuple[str, pa.Array]]:
    """Yield the full name and values of each scalar field. A list of scalars yields name.1, name.2 and so on."""
    for field, values in fields:
        name = ".".join(filter(None, [prefix, field]))
        if pa.types.is_struct(values.type):
            yield from _leaves(source, _fields(values), name)
        elif not _is_list(values):
            yield name, values
        elif pa.types.is_nested(values.type.value_type):
            advice = "name the outer list as member and the inner as element"
            raise InputError(f'{source}: "{field or prefix}" holds a list; {advice}')
        else:
            lengths, entries = pc.list_value_length(values).fill_null(0).to_numpy(), values.flatten()
            starts = lengths.cumsum() - lengths
            require_size(source, len(values), int(lengths.max(initial=0)))
            for place in range(lengths.max(initial=0)):
                yield f"{name}.{place + 1}", entries.take(pa.array(starts + place, mask=lengths <= place))


def _is_list(values: pa.Array) -> bool:
    return isinstance(values, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray)
