"""Start a private Ray on this machine, or join an existing cluster."""

import logging
import os
import secrets
import signal
import site
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray

from trainables.errors import InputError

_PRIVATE_RAY_ENV = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
    # Tune's actors ask for an environment of their own, so they cannot use the workers that Ray starts ahead.
    **dict.fromkeys(["RAY_enable_worker_prestart", "RAY_prestart_worker_first_driver"], "0"),
    "SPT_NOENV": "1",  # keeps a process's environment when it changes its title; the reaper finds it by that
}


@contextmanager
def connected(cluster: str | None, code: list[Path]) -> Iterator[None]:
    """Connect to `cluster` for the duration of the block, or start a private Ray if it is None.

    `code` lists the user's own modules and packages, which Ray copies to the workers.
    """
    options = {"runtime_env": {"py_modules": list(map(str, code))}} if code else {}
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with ExitStack() as stack:
        home = None if cluster else stack.enter_context(_temporary_home())
        stack.callback(ray.shutdown)
        if home:
            start_private(home, **options)
        else:
            _join(str(cluster), **options)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)  # restore the handler that Ray replaced
        yield


@contextmanager
def _temporary_home() -> Iterator[Path]:
    """Yield a home folder for a private Ray. On exit, the reaper kills leftover processes and deletes the folder."""
    home = tempfile.mkdtemp(prefix="study-")
    with subprocess.Popen(
        [sys.executable, "-m", "study.compute.reaper", home], stdin=subprocess.PIPE, start_new_session=True
    ):
        yield Path(home)


def _join(address: str, **options: Any) -> None:
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {str(error).strip().splitlines()[0]}") from error


def start_private(home: Path, **options: Any) -> None:
    """Start Ray on this machine without contacting any other. `home` is an empty folder that must outlive Ray."""
    # Even with statistics off, Ray asks cloud metadata addresses where it is, unless its home folder has this file.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    # Without a token, Ray generates one, writes it to the home folder and prints a message about it.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    # Workers still need some places under the real home: the caches of compiled kernels, and `pip install --user`.
    places = {
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        "TRITON_HOME": os.environ.get("TRITON_HOME", str(Path.home())),
        "PYTHONUSERBASE": site.getuserbase(),
    }
    with (
        patch.dict(os.environ, HOME=str(home), **places, **_PRIVATE_RAY_ENV),
        patch(
            # Where ray[default] is installed, agents take seconds to load monitoring that nothing here reads.
            "ray._private.utils.get_dashboard_dependency_error",
            ImportError,
        ),
    ):
        ray.init("local", include_dashboard=False, log_to_driver=False, logging_level=logging.CRITICAL, **options)
