"""Which Ray a launch uses. That must be known before Ray is imported, since it then reads its settings."""

import os
import socket
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from trainables.errors import InputError

CONNECT_SECONDS = 5


def cluster(address: str | None) -> str | None:
    """The address of the cluster to join, or None for a private Ray on this machine."""
    address = address or os.environ.get("RAY_ADDRESS") or None
    marker = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir(), "ray", "ray_current_cluster")
    if address in (None, "auto"):
        found = marker.read_text().strip() if marker.exists() else None  # `ray start` leaves it, and a crash keeps it
        if address and not (found and _answers(found)):
            raise InputError("--address auto: this machine is in no running Ray cluster")
        address = found if found and _answers(found) else None
    elif address == "local":
        address = None
    elif address and "://" in address:
        raise InputError(f"--address {address}: run on the cluster's head, or submit there with ray job submit")
    elif address and not _answers(address):
        raise InputError(f"--address {address}: nothing answers there; expected the head's HOST:6379")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # keeps every listener on loopback
    return address


def _answers(address: str) -> bool:
    try:
        place = urlsplit(f"//{address}")
        socket.create_connection((place.hostname, place.port or 0), CONNECT_SECONDS).close()
    except (OSError, ValueError):
        return False
    return True
