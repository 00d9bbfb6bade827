"""What keeps a Ray to one launch: a home folder of its own, which is cleared however the launch ends."""

import os
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SETTINGS = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
    # Tune's actors ask for an environment of their own, so they cannot use the workers that Ray starts ahead.
    **dict.fromkeys(["RAY_enable_worker_prestart", "RAY_prestart_worker_first_driver"], "0"),
    "SPT_NOENV": "1",  # keeps a process's environment when it changes its title; the reaper finds it by that
}


@contextmanager
def home() -> Iterator[Path]:
    """Yield an empty folder. On exit, the reaper kills the processes that have it as their home, and deletes it."""
    folder = tempfile.mkdtemp(prefix="study-")
    with subprocess.Popen(
        [sys.executable, "-m", "study.compute.reaper", folder], stdin=subprocess.PIPE, start_new_session=True
    ):
        yield Path(folder)


def environment(folder: Path) -> dict[str, str]:
    """Furnish a home folder, and return the variables with which Ray uses it."""
    # Even with statistics off, Ray asks cloud metadata addresses where it is, unless its home folder has this file.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    # Workers still need some places under the real home: the caches of compiled kernels, and `pip install --user`.
    places = {
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        "TRITON_HOME": os.environ.get("TRITON_HOME", str(Path.home())),
        "PYTHONUSERBASE": site.getuserbase(),
    }
    return {"HOME": str(folder), "USERPROFILE": str(folder), **places, **_SETTINGS}  # Windows reads the second.
