"""What all commands share: how they end."""

import signal
import sys
from collections.abc import Callable

from trainables.errors import InputError

INTERRUPTED, TERMINATED = 128 + signal.SIGINT, 128 + signal.SIGTERM


def run(main: Callable[[], int]) -> None:
    """Exit with what `main` returns; with 2 and one line after a user's mistake; with 130 after Ctrl-C.

    SIGTERM does whatever Ctrl-C does at that moment, but ends with 143.
    """
    interrupted = INTERRUPTED

    def terminate(*_: object) -> None:
        nonlocal interrupted
        interrupted = TERMINATED
        signal.raise_signal(signal.SIGINT)

    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as in a script's background job
        signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, terminate)
    try:
        code = main()
    except InputError as error:
        print(" ".join(str(error).splitlines()), file=sys.stderr)
        code = 2
    except KeyboardInterrupt:
        code = INTERRUPTED
    sys.exit(interrupted if code == INTERRUPTED else code)
