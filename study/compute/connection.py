"""Start a private Ray on this machine or on a Slurm job's nodes, or join an existing cluster."""

import logging
import os
import secrets
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import DEFAULT, patch

import ray
from ruamel.yaml import YAML

from study.compute import allowance, autoscaler, private, slurm
from study.compute.capacity import Promise
from study.compute.locating import SLURM
from trainables.errors import InputError

# ray.init has no switch for these processes: the autoscaler, the relay of logs, and the reporter of usage statistics.
_UNUSED_SERVICES = ("start_monitor", "start_log_monitor", "start_api_server")


@contextmanager
def connected(cluster: str | None, code: list[Path]) -> Iterator[Promise | None]:
    """Connect to `cluster` for the duration of the block, and yield the machines that it promises.

    If `cluster` is None, start a private Ray and yield None.
    `code` lists the user's own modules and packages, which Ray copies to the workers.
    """
    options = {"runtime_env": {"py_modules": list(map(str, code))}} if code else {}
    on_sigterm, promise = signal.getsignal(signal.SIGTERM), None
    with ExitStack() as stack:
        home = stack.enter_context(private.home()) if cluster in (None, SLURM) else None
        stack.callback(ray.shutdown)
        if home is None:
            promise = _join(str(cluster), **options)
            if promise.startable:
                stack.enter_context(autoscaler.requests_withdrawn_afterwards())
        elif cluster == SLURM:
            nodes = slurm.other_nodes()
            start_private(home, _node_ip_address=slurm.address_towards(nodes[0]), **options)
            stack.enter_context(slurm.workers(nodes, ray.get_runtime_context().gcs_address))
            promise = Promise(listed=1 + len(nodes))
        else:
            start_private(home, **options)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)  # restore the handler that Ray replaced
        yield promise


def _join(address: str, **options: Any) -> Promise:
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {str(error).strip().splitlines()[0]}") from error
    config = Path.home() / "ray_bootstrap_config.yaml"  # `ray up` leaves it on the head.
    return Promise.of(YAML(typ="safe").load(config)) if config.exists() else Promise()


def start_private(home: Path, **options: Any) -> None:
    """Start Ray on this machine without contacting any other. `home` is an empty folder that must outlive Ray."""
    # Without a token, Ray generates one, writes it to the home folder and prints a message about it.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    options = allowance.ray_options() | options
    with (
        patch.dict(os.environ, private.environment(home)),
        patch(
            # Where ray[default] is installed, agents take seconds to load monitoring that nothing here reads.
            "ray._private.utils.get_dashboard_dependency_error",
            ImportError,
        ),
        patch.multiple("ray._private.node.Node", **dict.fromkeys(_UNUSED_SERVICES, DEFAULT)),
    ):
        ray.init("local", include_dashboard=False, log_to_driver=False, logging_level=logging.CRITICAL, **options)
