"""Reading a YAML file, within limits that keep a small file from taking unbounded time."""

import json
from pathlib import Path

from ruamel.yaml import YAML, YAMLError, events

from trainables.errors import InputError

MOST_BYTES, MOST_DEPTH, MOST_VALUES = 2**20, 20, 100_000


def load(path: Path) -> object:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError("it is too large for a study file; the limit is 1 MB")
        raw = path.read_bytes()
        text = raw.decode(json.detect_encoding(raw)).replace("\N{NO-BREAK SPACE}", " ")  # as copied from a page
        _require_limits(text)
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, OSError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(f"{f'line {mark.line + 1}: ' if mark else ''}cannot be read as YAML: {problem}") from error


def _require_limits(text: str) -> None:
    """An alias counts as all that it stands for. One inside its own anchor stands for endlessly much."""
    count, anchors = 0, dict[str, tuple[int, int]]()  # the values in each, and its depth
    opened: list[tuple[str, int]] = []  # the anchor of each open list or mapping, and the count before it
    depths = [0]  # of the deepest value so far in the document, and in each of those
    for event in YAML(typ="safe", pure=True).parse(text):
        size, depth = 0, 0
        if isinstance(event, events.AliasEvent):
            size, depth = anchors.get(event.anchor, (1, 0))
        elif isinstance(event, events.ScalarEvent):
            size, depth = anchors[event.anchor] = (1, 0)
        elif isinstance(event, events.CollectionStartEvent):
            size, anchors[event.anchor] = 1, (MOST_VALUES, 0)
            opened.append((event.anchor, count))
            depths.append(0)
        elif isinstance(event, events.CollectionEndEvent):
            (anchor, before), depth = opened.pop(), depths.pop() + 1
            anchors[anchor] = (count - before, depth)
        count, depths[-1] = count + size, max(depths[-1], depth)
        if len(opened) + depth > MOST_DEPTH:
            raise InputError(f"line {event.start_mark.line + 1}: it is nested over {MOST_DEPTH} deep")
        if count > MOST_VALUES:
            raise InputError(f"line {event.start_mark.line + 1}: with its aliases, it has over {MOST_VALUES:,} values")
