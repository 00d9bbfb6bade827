"""Checks that all parts of a study file share, and a way to say where in the file a mistake is."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import Field, ValidationError

from trainables.errors import InputError, unknown

Count = Annotated[int, Field(ge=1, le=100_000, strict=True)]


def mapping(content: object, kind: str, known: list[str]) -> dict[str, Any]:
    """Return `content` as a dict. Fail unless it is a mapping whose keys are all in `known`."""
    if not isinstance(content, Mapping):
        raise InputError(f'expected lines of "{kind}: value", such as "{known[0]}: ..."')
    for key in content:
        if key not in known:
            raise InputError(unknown(kind, key, known))
    return dict(content)


@contextmanager
def within(place: object) -> Iterator[None]:
    """Re-raise an InputError or a pydantic error from the block as an InputError that starts with `place`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        key = f"{first['loc'][0]}: " if first["loc"] else ""
        if first["type"] == "missing":
            raise InputError(f'{place}: "{first["loc"][0]}" is missing') from error
        problem = first["msg"].replace("Input should", "must")
        raise InputError(f"{place}: {key}{problem}, not {first['input']!r}") from error
