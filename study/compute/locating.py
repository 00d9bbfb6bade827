"""Decide which Ray a launch uses. This must happen before Ray is imported, since Ray reads its settings on import."""

import os
import socket
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from study.compute import slurm
from trainables.errors import InputError

CONNECT_SECONDS = 5
SLURM = "slurm"  # As an address, this stands for a private Ray on all nodes of the Slurm job.


def cluster(address: str | None) -> str | None:
    """Return the address of the cluster to join, or None for a private Ray. Also set Ray's environment variables."""
    address = address or os.environ.get("RAY_ADDRESS") or None
    marker = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir(), "ray", "ray_current_cluster")
    if address in (None, "auto"):
        # `ray start` writes this file, and it survives a crash, so its address may be stale.
        found = marker.read_text().strip() if marker.exists() else None
        if address and not (found and _is_reachable(found)):
            raise InputError("--address auto: this machine is in no running Ray cluster")
        address = found if found and _is_reachable(found) else None
    elif address == SLURM:
        address = SLURM if slurm.other_nodes() else None
        os.environ["RAY_AUTH_MODE"] = "token"
    elif address == "local":
        address = None
    elif address and "://" in address:
        raise InputError(f"--address {address}: run on the cluster's head, or submit there with ray job submit")
    elif address and not _is_reachable(address):
        raise InputError(f"--address {address}: nothing answers there; expected the head's HOST:6379")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # keeps every listener on loopback
    return address


def _is_reachable(address: str) -> bool:
    try:
        place = urlsplit(f"//{address}")
        socket.create_connection((place.hostname, place.port or 0), CONNECT_SECONDS).close()
    except (OSError, ValueError):
        return False
    return True
