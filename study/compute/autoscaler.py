"""Asking a cluster's autoscaler for nodes, and finding out why it cannot start them.

A request lasts until it is withdrawn, and nodes cost money. So the driver runs this module as a script, which
withdraws the request once its standard input closes, however the driver ends.
"""

import json
import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import ray
from ray._private.ray_constants import DEBUG_AUTOSCALING_ERROR, DEBUG_AUTOSCALING_STATUS
from ray.autoscaler.sdk import request_resources
from ray.autoscaler.v2.sdk import get_cluster_status
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.experimental.internal_kv import _internal_kv_get

LOG = "`ray monitor` shows the autoscaler's log"


def request(trials: dict[float, int]) -> None:
    """Ask for room for so many trials with each share of a GPU, the running ones included."""
    request_resources(bundles=[{"CPU": 1, "GPU": gpus} for gpus, count in trials.items() for _ in range(count)])


@contextmanager
def requests_withdrawn_afterwards() -> Iterator[None]:
    command = [sys.executable, "-m", "study.compute.autoscaler", ray.get_runtime_context().gcs_address]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield


def problems() -> set[str]:
    """Return a sentence for each thing that keeps nodes from starting now."""
    if is_autoscaler_v2():  # It does not pass on the cloud's own words.
        status = get_cluster_status(ray.get_runtime_context().gcs_address)
        refused = {launch.ray_node_type_name: LOG for launch in status.failed_launches}
        failed, error = set(), None
    else:
        report = json.loads(_internal_kv_get(DEBUG_AUTOSCALING_STATUS) or "{}").get("autoscaler_report") or {}
        records = (report.get("node_availability_summary") or {}).get("node_availabilities", {})
        causes = {kind: record["unavailable_node_information"] for kind, record in records.items()}
        refused = {kind: f"{cause['category']}: {cause['description']}" for kind, cause in causes.items() if cause}
        failed, error = {kind for _, kind in report.get("failed_nodes", ())}, _internal_kv_get(DEBUG_AUTOSCALING_ERROR)
    return {
        *(f"The autoscaler cannot start nodes of type {kind}: {cause}" for kind, cause in refused.items()),
        *(f"A node of type {kind} started, but failed to set itself up or was lost; {LOG}" for kind in failed),
        *([f"The autoscaler has stopped: {error.decode().strip().splitlines()[-1]}"] if error else []),
    }


if __name__ == "__main__":
    sys.stdin.read()
    ray.init(sys.argv[1], log_to_driver=False, logging_level=logging.CRITICAL)
    request({})
