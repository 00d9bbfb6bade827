"""The error and the warning for problems with a user's input. Commands print the error as one line."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Something that the user gave is wrong; the message says what, and what to do."""


class InputWarning(UserWarning):
    """The data for a prediction differs from the study's, or some of it was left out."""


def require_format(source: object, found: object, newest: int) -> None:
    """Raise an InputError unless `found` is a format version from 1 to `newest`."""
    if found not in range(1, newest + 1):
        raise InputError(
            f"{source} has format {found}, and this release reads up to format {newest}; upgrade to open it"
        )


def unknown(kind: str, name: object, known: Iterable[str], listing: str = "choose from") -> str:
    """Return a message that `name` is not in `known`. It suggests the closest match, or else lists the choices."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    if nearest:
        return f'unknown {kind} "{name}"; did you mean "{nearest[0]}"?'
    return f'unknown {kind} "{name}"; {listing} {", ".join(names[:20])}{", ..." if len(names) > 20 else ""}'
