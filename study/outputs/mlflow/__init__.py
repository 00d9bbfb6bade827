"""Everything that knows MLflow.

The driver sends runs and summaries through a `feed` to the `mirror`, a process of its own. There the `writer` turns
them into MLflow runs, with `logged_models` and `saved_views`. `server`, `app` and `database` serve study.ui.
"""

from typing import NamedTuple

DATABASE, ARTIFACTS = "mlflow.db", "artifacts"
EXPERIMENT_ID = "1"  # the first after MLflow's own "Default"

# For every process that imports MLflow: it sends nothing, and fetches no catalogue of hosted models.
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
REMARK = "Remark: "  # A line of a mirror's log that begins so is shown to the user.


class Server(NamedTuple):
    """A team's tracking server."""

    uri: str
    experiment: str  # If it is "", the study gets an experiment of its own.
