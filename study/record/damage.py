"""Telling that a file of a study folder is damaged, and what to say if it belongs to the record."""

import sqlite3
from contextlib import closing
from pathlib import Path

from trainables.errors import InputError


def is_sound_database(path: Path, table: str) -> bool:
    """Whether it is a whole SQLite file with that table. An empty file is a valid database, so that is asked too."""
    if not path.is_file():
        return False
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute(f"SELECT count(*) FROM {table}")
            return database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_READONLY"))


def of_record(root: Path, path: Path, remedy: str = "Restore it from a copy, or launch with a new --out") -> InputError:
    """Nothing else holds what the record does, so this names what can still be used without it."""
    usable = [name for name in ("report.html", "summary.csv", "trials.csv") if (root / name).is_file()]
    if any(root.glob("models/*/*.npz")):
        usable.append("the files in models/ (with study.predict)")
    left = f" Still usable: {', '.join(usable)}." if usable else ""
    return InputError(f"{path} is {'damaged' if path.exists() else 'missing'}. {remedy}.{left}")
