"""MLflow keeps artifacts' full paths and has no call to change them, so a folder that has moved is mended by SQL."""

import sqlite3
from contextlib import closing
from pathlib import Path

from study.outputs.mlflow import ARTIFACTS, EXPERIMENT_ID

_PLACES = {"experiments": "artifact_location", "runs": "artifact_uri", "logged_models": "artifact_location"}


def relocate(root: Path, path: Path) -> None:
    """Point the database at `path` to the artifacts in the study folder."""
    new = (root.resolve() / ARTIFACTS).as_uri()
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        query = "SELECT artifact_location FROM experiments WHERE experiment_id = ?"
        (old,) = database.execute(query, [EXPERIMENT_ID]).fetchone()
        for table, column in _PLACES.items() if old != new else ():
            change = f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
            database.execute(f"{change} WHERE substr({column}, 1, length(:old)) = :old", {"old": old, "new": new})
