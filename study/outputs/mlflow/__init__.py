"""Everything that knows MLflow."""

DATABASE, ARTIFACTS = "mlflow.db", "artifacts"
EXPERIMENT_ID = "1"  # the first after MLflow's own "Default"

# For every process that imports MLflow: it sends nothing, and fetches no catalogue of hosted models.
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
