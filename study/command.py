"""What all commands share: how they end."""

import sys
from collections.abc import Callable

from trainables.errors import InputError


def run(main: Callable[[], int]) -> None:
    """Exit with what `main` returns; with 2 and one line after a user's mistake; with 130 after Ctrl-C."""
    try:
        sys.exit(main())
    except InputError as error:
        print(" ".join(str(error).splitlines()), file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
