"""Saved views for MLflow's UI, stored as experiment tags. They are the only way to choose which columns it shows."""

import json
import re
from typing import Any
from urllib.parse import urlencode

from study.outputs.mlflow import EXPERIMENT_ID
from study.record.manifest import Manifest
from trainables.targets.metrics import METRICS

RESULTS = "results"
_RESULT_COLUMNS = {  # with their widths; the first five fit a screen of 1280 pixels
    **{"metrics.`test_mean`": 105, "tags.`verdict`": 130, "tags.`recommended`": 125, "tags.`metric`": 95},
    **{"metrics.`accuracy`": 100, "metrics.`correlation`": 110, "metrics.`permutation_variance`": 170},
    **{"metrics.`cost`": 110, "metrics.`val_score`": 105, "metrics.`size_baseline`": 125, "tags.`error`": 400},
}
_SEARCHED_PARAMS = ["model", "hidden_size", "truncate_k", "mc_samples", "learning_rate"]
_PARALLEL_COORDINATES = {
    **{"uuid": "search", "type": "PARALLEL", "metricSectionId": "search", "isGenerated": False, "deleted": False},
    **{"selectedParams": _SEARCHED_PARAMS, "selectedMetrics": ["val_score"], "showAllRuns": False},
}
# MLflow loads a hundred runs at a time.
_SECTION = {"uuid": "search", "name": "The best 100 trials, or as many as you load", "display": True, "columns": 1}


def tags(manifest: Manifest) -> dict[str, str]:
    views = {RESULTS: _results()} | {key: _trials(manifest, task) for task, key in trial_views(manifest).items()}
    shared = {f"mlflow.sharedViewState.{name}": json.dumps(view) for name, view in views.items()}
    return {"mlflow.experimentKind": "custom_model_development", **shared}


def trial_views(manifest: Manifest) -> dict[str, str]:
    """Return the name of each task's view."""
    return {task: f"trials-{number}" for number, task in enumerate(manifest.tasks, 1)}


def link(address: str, view: str) -> str:
    """Return the URL of a saved view. It is needed because MLflow's front page does not show the runs."""
    query = {"workflowType": "machine_learning", "viewStateShareKey": view}
    if view != RESULTS:
        query["compareRunsMode"] = "CHART"
    return f"http://{address}/#/experiments/{EXPERIMENT_ID}/runs?{urlencode(query)}"


def _results() -> dict[str, Any]:
    return {
        "searchFilter": " and ".join(f"tags.kind != '{kind}'" for kind in ("trial", "final", "retest")),
        "selectedColumns": list(_RESULT_COLUMNS),
        **{"columnOrder": ["attributes.`Run Name`", *_RESULT_COLUMNS], "columnWidths": _RESULT_COLUMNS},
        **{"orderByKey": "tags.`mlflow.runName`", "orderByAsc": True},
    }


def _trials(manifest: Manifest, task: str) -> dict[str, Any]:
    """The view plots networks, if the task has any: MLflow would drop the other trials from the plot without a word."""
    masked = re.sub(r"""['"\\%]""", "_", task)  # A filter has no way to escape these.
    conditions = ["tags.kind = 'trial'", f"tags.task {'=' if masked == task else 'LIKE'} '{masked}'"]
    spaces = [space for pair, space in manifest.spaces.items() if pair.task == task]
    params = _SEARCHED_PARAMS[:1]
    if any("hidden_size" in space for space in spaces):
        params = _SEARCHED_PARAMS
        conditions.append("params.hidden_size LIKE '%'")
    return {
        "searchFilter": " and ".join(conditions),
        "selectedColumns": ["tags.`winner`", "tags.`state`", "metrics.`val_score`", *(f"params.`{p}`" for p in params)],
        "compareRunCharts": [_PARALLEL_COORDINATES | {"selectedParams": params}],
        "compareRunSections": [_SECTION | {"cardHeight": 480}],
        "runsHiddenMode": "SHOW_ALL",
        "orderByKey": "metrics.`val_score`",  # Unless sorted by time, trials are not folded under their parent runs.
        "orderByAsc": METRICS[manifest.metric(task)].sign < 0,
    }
