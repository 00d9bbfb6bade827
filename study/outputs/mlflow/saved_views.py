"""Saved views for MLflow's UI, stored as experiment tags. They are the only way to choose which columns it shows."""

import json
from typing import Any
from urllib.parse import urlencode

from study.outputs.mlflow import EXPERIMENT_ID

_RESULT_METRICS = ("val_score", "test_mean", "size_baseline", "accuracy", "correlation", "permutation_variance", "cost")
_SEARCHED_PARAMS = ["model", "hidden_size", "truncate_k", "mc_samples", "learning_rate"]
_PARALLEL_COORDINATES = {
    **{"uuid": "search", "type": "PARALLEL", "metricSectionId": "search", "isGenerated": False, "deleted": False},
    **{"selectedParams": _SEARCHED_PARAMS, "selectedMetrics": ["val_score"], "showAllRuns": True},
}
_VIEWS: dict[str, dict[str, Any]] = {
    "results": {
        "searchFilter": " and ".join(f"tags.kind != '{kind}'" for kind in ("trial", "final", "retest")),
        "selectedColumns": [
            "tags.`recommended`",
            "tags.`verdict`",
            "tags.`metric`",
            *(f"metrics.`{name}`" for name in _RESULT_METRICS),
        ],
        **{"orderByKey": "tags.`mlflow.runName`", "orderByAsc": True},
    },
    "trials": {
        "searchFilter": "tags.kind = 'trial'",
        "selectedColumns": ["tags.`state`", "metrics.`val_score`", *(f"params.`{name}`" for name in _SEARCHED_PARAMS)],
        "compareRunCharts": [_PARALLEL_COORDINATES],
        "compareRunSections": [{"uuid": "search", "name": "Search", "display": True, "columns": 1, "cardHeight": 480}],
        "runsHiddenMode": "SHOW_ALL",
        "orderByKey": "metrics.`val_score`",  # unless sorted by time, trials are not collapsed under their parent runs
    },
}
TAGS = {
    "mlflow.experimentKind": "custom_model_development",
    **{f"mlflow.sharedViewState.{name}": json.dumps(view) for name, view in _VIEWS.items()},
}


def link(address: str, view: str) -> str:
    """Return the URL of a saved view. It is needed because MLflow's front page does not show the runs."""
    query = {"workflowType": "machine_learning", "viewStateShareKey": view}
    if "compareRunCharts" in _VIEWS[view]:
        query["compareRunsMode"] = "CHART"
    return f"http://{address}/#/experiments/{EXPERIMENT_ID}/runs?{urlencode(query)}"
