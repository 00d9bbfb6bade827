"""Read a YAML file, with limits on size and nesting so that a small file cannot take unbounded time."""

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
        # Text that was copied from a web page may have no-break spaces.
        text = raw.decode(json.detect_encoding(raw)).replace("\N{NO-BREAK SPACE}", " ")
        _require_limits(text)
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, OSError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        where = f"line {mark.line + 1}: " if mark else ""
        raise InputError(f"{where}cannot be read as YAML: {problem}") from error


def _require_limits(text: str) -> None:
    """Fail if the document is too deep or has too many values once its aliases are expanded.

    An alias inside its own anchor would expand forever, so it counts as over the limit.
    """
    count, anchors = 0, dict[str, tuple[int, int]]()  # each anchor's number of values, and its depth
    opened: list[tuple[str, int]] = []  # the anchor of each open list or mapping, and the count before it
    depths = [0]  # the greatest depth so far in the document, and in each open list or mapping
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
