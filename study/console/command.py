"""What all commands share: their console, and how they exit."""

import shlex
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from rich.console import Console
from rich.table import Table

from study import collector
from trainables.errors import InputError

INTERRUPTED, TERMINATED = 128 + signal.SIGINT, 128 + signal.SIGTERM


def run(main: Callable[[], int]) -> None:
    """Exit with what `main` returns; with 2 and one line after a user's mistake; with 130 after Ctrl-C.

    SIGTERM does whatever Ctrl-C does at that moment, but ends with 143.
    """
    collector.relax()
    interrupted = INTERRUPTED

    def terminate(*_: object) -> None:
        nonlocal interrupted
        interrupted = TERMINATED
        signal.raise_signal(signal.SIGINT)

    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # It is ignored in a script's background job.
        signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, terminate)
    try:
        code = main()
    except InputError as error:
        print(" ".join(str(error).splitlines()), file=sys.stderr)
        code = 2
    except KeyboardInterrupt:
        code = INTERRUPTED
    collector.skip_at_exit()
    sys.exit(interrupted if code == INTERRUPTED else code)


def make_console() -> Console:
    """Users' names are printed as they are, and not read as markup. Output to a file is not cut to a width."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 400
    return console


def make_table(*headers: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    return table


def line(name: str, root: Path, *arguments: str) -> str:
    """Return a command on a study folder, as the user would type it here."""
    python = Path(sys.executable)
    if python.is_relative_to(Path.cwd()):
        python = python.relative_to(Path.cwd())
    return shlex.join([str(python), "-m", f"study.{name}", str(root), *arguments])
