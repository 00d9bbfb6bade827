"""Saved views of the experiment, which MLflow's UI keeps in its tags: it has no other way to be told of columns."""

import json
from typing import Any
from urllib.parse import urlencode

from study.outputs.mlflow import EXPERIMENT_ID

_RESULTS = ("val_score", "test_mean", "size_baseline", "accuracy", "correlation", "permutation_variance", "cost")
_SEARCHED = ["model", "hidden_size", "truncate_k", "mc_samples", "learning_rate"]
_PARALLEL = {
    **{"uuid": "search", "type": "PARALLEL", "metricSectionId": "search", "isGenerated": False, "deleted": False},
    **{"selectedParams": _SEARCHED, "selectedMetrics": ["val_score"], "showAllRuns": True},
}
_VIEWS: dict[str, dict[str, Any]] = {
    "results": {
        "searchFilter": " and ".join(f"tags.kind != '{kind}'" for kind in ("trial", "final", "check", "retest")),
        "selectedColumns": [
            "tags.`recommended`",
            "tags.`verdict`",
            "tags.`metric`",
            *(f"metrics.`{name}`" for name in _RESULTS),
        ],
        **{"orderByKey": "tags.`mlflow.runName`", "orderByAsc": True},
    },
    "trials": {
        "searchFilter": "tags.kind = 'trial'",
        "selectedColumns": ["tags.`state`", "metrics.`val_score`", *(f"params.`{name}`" for name in _SEARCHED)],
        "compareRunCharts": [_PARALLEL],
        "compareRunSections": [{"uuid": "search", "name": "Search", "display": True, "columns": 1, "cardHeight": 480}],
        "runsHiddenMode": "SHOW_ALL",
        "orderByKey": "metrics.`val_score`",  # in any order but that of time, trials are not folded under their pairs
    },
}
TAGS = {
    "mlflow.experimentKind": "custom_model_development",
    **{f"mlflow.sharedViewState.{name}": json.dumps(view) for name, view in _VIEWS.items()},
}


def link(address: str, view: str) -> str:
    """MLflow's front page is about something else."""
    query = {"workflowType": "machine_learning", "viewStateShareKey": view}
    query |= {"compareRunsMode": "CHART"} if "compareRunCharts" in _VIEWS[view] else {}
    return f"http://{address}/#/experiments/{EXPERIMENT_ID}/runs?{urlencode(query)}"
