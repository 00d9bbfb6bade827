"""Starting a private Ray, or joining a cluster."""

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

_LEAN = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
    # Tune's actors ask for an environment of their own, so they cannot use the workers that Ray starts ahead.
    **dict.fromkeys(["RAY_enable_worker_prestart", "RAY_prestart_worker_first_driver"], "0"),
    "SPT_NOENV": "1",  # a process that renames itself keeps its environment, by which the reaper knows it
}


@contextmanager
def connected(cluster: str | None, code: list[Path]) -> Iterator[None]:
    """`code` is users' own modules and packages, which Ray takes to the workers."""
    options = {"runtime_env": {"py_modules": list(map(str, code))}} if code else {}
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with ExitStack() as stack:
        home = None if cluster else stack.enter_context(_reaped_home())
        stack.callback(ray.shutdown)
        start_private(home, **options) if home else _join(str(cluster), **options)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)  # Ray has put its own there
        yield


@contextmanager
def _reaped_home() -> Iterator[Path]:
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
    """Start Ray on this machine, so that it contacts no other. `home` is an empty folder that outlasts it."""
    # Even with statistics off, Ray asks cloud metadata addresses where it is, unless its home folder has this file.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    # Otherwise Ray makes a token, writes it to the home folder and says so.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    # Workers still need two places under the real home: the cache of compiled kernels, and `pip install --user`.
    cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    user_packages = site.getuserbase()
    with (
        patch.dict(os.environ, HOME=str(home), XDG_CACHE_HOME=cache, PYTHONUSERBASE=user_packages, **_LEAN),
        patch(
            # Where ray[default] is installed, agents take seconds to load monitoring that nothing here reads.
            "ray._private.utils.get_dashboard_dependency_error",
            ImportError,
        ),
    ):
        ray.init("local", include_dashboard=False, log_to_driver=False, logging_level=logging.CRITICAL, **options)
