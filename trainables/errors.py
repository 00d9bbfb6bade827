"""The error for a user's mistake, which commands print as one line."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Something that the user gave is wrong; the message says what, and what to do."""


class InputWarning(UserWarning):
    """Data to predict for is unlike the study's, or some of it was left out."""


def require_format(source: object, found: object, newest: int) -> None:
    if found not in range(1, newest + 1):
        raise InputError(
            f"{source} has format {found}, and this release reads up to format {newest}; upgrade to open it"
        )


def unknown(kind: str, name: object, known: Iterable[str], listing: str = "choose from") -> str:
    """Say that `name` is none of `known`, and offer the nearest."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    if nearest:
        return f'unknown {kind} "{name}"; did you mean "{nearest[0]}"?'
    return f'unknown {kind} "{name}"; {listing} {", ".join(names[:20])}{", ..." if len(names) > 20 else ""}'
