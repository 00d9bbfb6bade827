"""Finding out that a file in a study folder is damaged, and the error to give if it belongs to the record."""

import sqlite3
from contextlib import closing
from pathlib import Path

from trainables.errors import InputError


def is_sound_database(path: Path, table: str) -> bool:
    """Whether it is an undamaged SQLite file with that table. The table is needed because an empty file is valid."""
    if not path.is_file():
        return False
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute(f"SELECT count(*) FROM {table}")
            return database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_READONLY"))


def record_error(
    root: Path, path: Path, remedy: str = "Restore it from a copy, or launch with a new --out"
) -> InputError:
    """Return the error for a damaged part of the record. It cannot be made again, so name what is still usable."""
    usable = [name for name in ("report.html", "summary.csv", "trials.csv") if (root / name).is_file()]
    if any(root.glob("models/*/*.npz")):
        usable.append("the files in models/ (with study.predict)")
    left = f" Still usable: {', '.join(usable)}." if usable else ""
    return InputError(f"{path} is {'damaged' if path.exists() else 'missing'}. {remedy}.{left}")
