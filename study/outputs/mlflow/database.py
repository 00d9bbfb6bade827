"""Changes to a folder's own MLflow database that are made in SQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from study.outputs.mlflow import ARTIFACTS, EXPERIMENT_ID

_PATH_COLUMNS = {"experiments": "artifact_location", "runs": "artifact_uri", "logged_models": "artifact_location"}


def relocate(root: Path, path: Path) -> None:
    """Point the database to the artifacts of a folder that has moved. MLflow has no API to change their paths."""
    new = (root.resolve() / ARTIFACTS).as_uri()
    with _transaction(path) as database:
        query = "SELECT artifact_location FROM experiments WHERE experiment_id = ?"
        (old,) = database.execute(query, [EXPERIMENT_ID]).fetchone()
        if old == new:
            return
        for table, column in _PATH_COLUMNS.items():
            change = f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
            database.execute(f"{change} WHERE substr({column}, 1, length(:old)) = :old", {"old": old, "new": new})


def set_experiment_tags(path: Path, tags: dict[str, str]) -> None:
    """MLflow could do this too, but it takes seconds to import."""
    rows = [(key, value, EXPERIMENT_ID) for key, value in tags.items()]
    with _transaction(path) as database:
        database.executemany(
            "INSERT OR REPLACE INTO experiment_tags (key, value, experiment_id) VALUES (?, ?, ?)", rows
        )


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        yield database
