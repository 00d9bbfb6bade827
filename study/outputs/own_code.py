"""A copy of the code of the user's own models in the study folder, from which logged models get it."""

import hashlib
import shutil
import sys
from collections.abc import Iterable
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from study.config.spec import Spec
from trainables.learners import source_code

CODE, REQUIREMENTS = "code", "requirements.txt"


def keep(root: Path, spec: Spec) -> None:
    """Copy the modules and packages that each model imports, unless they came from a package index."""
    for name, model in spec.models.items():
        path, folder = getattr(model.learner, "path", None), _folder(root, name)
        if path and not source_code.is_ours(path) and not folder.exists():  # Edited code has been refused by now.
            _copy(path, folder.with_suffix(".partial"))
            folder.with_suffix(".partial").rename(folder)


def _copy(path: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    distributions, required = metadata.packages_distributions(), []
    for name in source_code.imported_packages(path) - {*sys.stdlib_module_names, *source_code.OUR_PACKAGES, "__main__"}:
        owners = map(metadata.distribution, distributions.get(name, ()))
        if published := list(filter(_is_published, owners)):
            required += [f"{owner.name}=={owner.version.partition('+')[0]}" for owner in published]
        elif found := find_spec(name):
            for package in found.submodule_search_locations or ():
                shutil.copytree(package, folder / name, ignore=_all_but_code, dirs_exist_ok=True)
            if found.origin and not found.submodule_search_locations:
                shutil.copyfile(found.origin, folder / Path(found.origin).name)
    (folder / REQUIREMENTS).write_text("\n".join(sorted(required)))


def of(root: Path, models: Iterable[str]) -> tuple[list[Path], list[str]]:
    """Return the modules and packages that these models need, and their lines for pip."""
    folders = [_folder(root, model) for model in models if _folder(root, model).exists()]
    code = {path.name: path for folder in folders for path in folder.iterdir() if path.name != REQUIREMENTS}
    lines = {line for folder in folders for line in (folder / REQUIREMENTS).read_text().split()}
    return list(code.values()), sorted(lines)


def _folder(root: Path, model: str) -> Path:
    return root / CODE / hashlib.sha256(model.encode()).hexdigest()[:12]


def _is_published(distribution: metadata.Distribution) -> bool:
    """One that was installed from a folder or a URL may have a name that a stranger owns on the index.

    Torch is required in any case, and is often installed from a file.
    """
    is_installed = distribution.read_text("INSTALLER") is not None  # A project's own .egg-info is not.
    return is_installed and (distribution.name == "torch" or distribution.read_text("direct_url.json") is None)


def _all_but_code(folder: str, names: list[str]) -> list[str]:
    """Data and keys beside the code must not reach a tracking server."""
    files = (name for name in names if not Path(folder, name).is_dir() or name.startswith((".", "__pycache__")))
    return [name for name in files if not name.endswith((".py", ".so", ".pyd"))]
