"""Data, models and training. A trial runs here without Ray, Optuna or MLflow."""
