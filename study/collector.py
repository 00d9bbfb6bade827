"""Python's garbage collector, in the processes that are ours alone."""

import gc


def relax() -> None:
    """By default it scans all objects again and again while large libraries are imported, for a third of that time."""
    gc.set_threshold(50_000)


def skip_at_exit() -> None:
    """The interpreter would scan all objects several times as it shuts down."""
    gc.freeze()
