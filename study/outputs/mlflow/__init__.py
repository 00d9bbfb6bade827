"""Everything that knows MLflow.

The driver sends runs and summaries through a `feed` to the `mirror`, a process of its own. There the `writer` turns
them into MLflow runs, with `logged_models` and `saved_views`. `server` and `relocation` serve study.ui.
"""

DATABASE, ARTIFACTS = "mlflow.db", "artifacts"
EXPERIMENT_ID = "1"  # the first after MLflow's own "Default"

# For every process that imports MLflow: it sends nothing, and fetches no catalogue of hosted models.
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
