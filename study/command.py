"""What all commands share: how they end."""

import signal
import sys
from collections.abc import Callable

from trainables.errors import InputError

INTERRUPTED = 130


def interrupt_on_sigterm() -> None:
    """SIGTERM then does whatever Ctrl-C does at that moment."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as in a script's background job
        signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))


def run(main: Callable[[], int]) -> None:
    """Exit with what `main` returns; with 2 and one line after a user's mistake; with 130 after Ctrl-C."""
    interrupt_on_sigterm()
    try:
        sys.exit(main())
    except InputError as error:
        print(" ".join(str(error).splitlines()), file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
