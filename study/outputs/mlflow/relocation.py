"""Update MLflow's database after a study folder has moved.

MLflow stores the absolute paths of artifacts and has no API to change them, so this is done in SQL.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from study.outputs.mlflow import ARTIFACTS, EXPERIMENT_ID

_PATH_COLUMNS = {"experiments": "artifact_location", "runs": "artifact_uri", "logged_models": "artifact_location"}


def relocate(root: Path, path: Path) -> None:
    """Point the database at `path` to the artifacts in the study folder."""
    new = (root.resolve() / ARTIFACTS).as_uri()
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        query = "SELECT artifact_location FROM experiments WHERE experiment_id = ?"
        (old,) = database.execute(query, [EXPERIMENT_ID]).fetchone()
        if old == new:
            return
        for table, column in _PATH_COLUMNS.items():
            change = f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
            database.execute(f"{change} WHERE substr({column}, 1, length(:old)) = :old", {"old": old, "new": new})
