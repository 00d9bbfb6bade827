"""Records that hold lists, as a long table: a row per element, with the fields of its member set and example."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from trainables.errors import InputError, unknown
from trainables.tables.cells import MEMBER, RECORD, Cells, number_as_text, require_size
from trainables.tables.schema import Dialect, Layout, key

Row = dict[str, str]


def flatten(source: object, records: list[Any], layout: Layout, dialect: Dialect) -> Cells:
    """A listed object's fields are named list.field. An empty list is one element without values."""
    lists = [name for name in (layout.member, layout.element) if name]
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise InputError(f"{source}: record {number} is not an object with named fields")
    if lists and not layout.element and not any(_is_list(_field(record, lists[0])) for record in records):
        lists = []  # each record is already an element, and `member` is one of its fields
    columns: dict[str, list[str]] = {}
    names: dict[str, str] = {}  # the first spelling of each key
    places: list[int] = []
    found: set[str] = set()
    for number, record in enumerate(records, 1):
        try:
            for row in _rows(record, "", lists, {} if layout.example else {RECORD: str(number)}, found):
                if MEMBER in row:
                    row[MEMBER] = f"{number} {row[MEMBER]}"
                for name, text in row.items():
                    if name not in columns:
                        columns[name] = columns.get(names.setdefault(key(name), name), [])
                    if len(columns[name]) > len(places):
                        raise InputError(f'two fields are named "{name}", apart from their case; rename one')
                    columns[name].extend([""] * (len(places) - len(columns[name])) + [text])
                places.append(number)
        except InputError as error:
            raise InputError(f"{source}: record {number}: {error}") from error
        require_size(source, len(places), len(names))
    if records and lists and lists[0] not in found:
        raise InputError(f"{source}: {unknown('field', lists[0], map(str, records[0]))}")
    arrays = {name: (columns[name] + [""] * len(places))[: len(places)] for name in names.values()}
    return Cells.of(source, pa.table(arrays), np.array(places), dialect, RECORD)


def _rows(item: Any, prefix: str, lists: list[str], above: Row, found: set[str]) -> Iterator[Row]:
    inner = item if _is_list(item) and lists else _field(item, lists[0]) if lists else None
    own = {} if inner is item else dict(_leaves(item, prefix, lists[0] if lists else None))
    if not lists:
        yield above | own
        return
    if inner is not None:
        found.add(lists[0])
        if not _is_list(inner):
            raise InputError(f'"{lists[0]}" must hold a list')
    children: Any = inner if inner is not None and len(inner) else [{}]
    for place, child in enumerate(children):
        yield from _rows(child, lists[0], lists[1:], above | own | ({MEMBER: str(place)} if lists[1:] else {}), found)


def _leaves(value: Any, name: str, skipped: str | None = None) -> Iterator[tuple[str, str]]:
    """A list of plain values is a vector, whose entries are named name.1, name.2 and so on."""
    if isinstance(value, Mapping):
        for part, inner in value.items():
            if skipped is None or key(part) != key(skipped):
                yield from _leaves(inner, f"{name}.{part}" if name else str(part))
    elif _is_list(value):
        for place, inner in enumerate(value, 1):
            if isinstance(inner, Mapping) or _is_list(inner):
                field = name.rpartition(".")[2]
                raise InputError(f'"{field}" holds a list; name the outer list as member and the inner as element')
            yield from _leaves(inner, f"{name}.{place}")
    else:
        yield name, "" if value is None else number_as_text(str(value)) if isinstance(value, float) else str(value)


def _field(item: Any, name: str) -> Any:
    if not isinstance(item, Mapping):
        return None
    return item[name] if name in item else next((v for part, v in item.items() if key(part) == key(name)), None)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | np.ndarray)
