"""Find public data files in the folder that STUDY_DATA names, or else download them once into the cache."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tarfile import TarError
from typing import TYPE_CHECKING

from trainables.errors import InputError
from trainables.storage import Arrays, cache_folder, load_arrays, save_arrays

if TYPE_CHECKING:
    from pooch import Decompress, Untar

TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Source:
    """A public data file and where to download it."""

    name: str  # its path under STUDY_DATA or the cache
    url: str  # points to the file, the gzipped file, or a .tgz that holds it under `name`
    sha256: str | None = None  # the checksum of the download, before unpacking

    def fetch(self) -> Path:
        """Return the file's path, downloading it first if necessary."""
        return present(self.name) or self._download()

    def _download(self) -> Path:
        import pooch  # slow to import, and seldom needed

        pooch.get_logger().setLevel("ERROR")
        target = cache_folder() / self.name
        unpack: Untar | Decompress | None = None
        if self.url.endswith(".tgz"):
            unpack = pooch.Untar([self.name])
        elif self.url.endswith(".gz"):
            unpack = pooch.Decompress()
        try:
            downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)
            name = PurePosixPath(self.url).name
            got = pooch.retrieve(self.url, self.sha256, name, cache_folder() / "downloads", unpack, downloader)
        except (OSError, ValueError, EOFError, TarError) as error:
            place = Path(os.environ.get("STUDY_DATA") or cache_folder(), self.name)
            cause = "its checksum is wrong" if "hash of downloaded" in str(error) else type(error).__name__
            raise InputError(
                f"cannot download {self.url} ({cause}); put {target.name} from there at {place}"
            ) from error
        target.parent.mkdir(parents=True, exist_ok=True)
        return Path(got[0] if isinstance(got, list) else got).replace(target)


def present(*names: str) -> Path | None:
    """Return the path of the first of `names` that exists under STUDY_DATA, or else in the cache, or else None."""
    folders = filter(None, [os.environ.get("STUDY_DATA"), cache_folder()])
    return next((path for folder in folders for name in names if (path := Path(folder, name)).exists()), None)


def cached(name: str, compute: Callable[[], Arrays]) -> Arrays:
    """Return the result of `compute`, which is cached on disk. `name` must identify all that the result depends on."""
    path = cache_folder() / "computed" / f"{name}.npz"
    if not path.exists():
        arrays = compute()
        try:
            save_arrays(path, arrays)
        except OSError as error:
            raise InputError(f"cannot write to {path.parent}: {error.strerror}; set STUDY_CACHE to a folder") from error
    return load_arrays(path)
