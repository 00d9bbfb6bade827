"""A copy of the code of the user's own models in the study folder, from which logged models get it."""

import ast
import hashlib
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from study.config.spec import Spec
from trainables.learners import source_code

CODE, REQUIREMENTS = "code", "requirements.txt"
# These are what every prediction may import.
PACKAGES = (
    *("h5py", "mlflow", "numba", "numpy", "pandas", "platformdirs", "pyarrow", "python-calamine"),
    *("filelock", "scikit-learn", "scipy", "skops", "torch", "tqdm"),
)


def keep(root: Path, spec: Spec) -> None:
    """Copy each model's code once. `growth.checked_plan` refuses a launch after it was edited."""
    for name, model in spec.models.items():
        path, folder = getattr(model.learner, "path", None), _folder(root, name)
        if path and not source_code.is_ours(path) and not folder.exists():
            _copy(path.partition(":")[0], folder.with_suffix(".partial"))
            folder.with_suffix(".partial").rename(folder)


def of(root: Path, models: Iterable[str], target: Path) -> list[str]:
    """Put these models' code into `target`, and return their lines for pip."""
    lines = {requirement(metadata.distribution(name)) for name in PACKAGES}
    for folder in (_folder(root, model) for model in models if _folder(root, model).exists()):
        shutil.copytree(folder, target, ignore=shutil.ignore_patterns(REQUIREMENTS), dirs_exist_ok=True)
        lines |= {line for line in (folder / REQUIREMENTS).read_text().split() if line.split("==")[0] not in PACKAGES}
    return sorted(lines)


def requirement(distribution: metadata.Distribution) -> str:
    """A label such as +cpu names a build that no package index has."""
    return f"{distribution.name}=={distribution.version.partition('+')[0]}"


def _copy(module: str, folder: Path) -> None:
    """Follow its imports, and copy each module that came from no package index.

    Nothing else is copied, since data and keys beside the code must not reach a tracking server.
    """
    folder.mkdir(parents=True, exist_ok=True)
    distributions, required, waiting, seen = metadata.packages_distributions(), set(), [module], {""}
    while waiting:
        top, name = waiting[-1].partition(".")[0], waiting.pop()
        if name in seen or top in (*sys.stdlib_module_names, *source_code.OUR_PACKAGES, "__main__"):
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])  # Importing a module runs its packages' code too.
        if published := list(filter(_is_published, map(metadata.distribution, distributions.get(top, ())))):
            required |= set(map(requirement, published))
        elif (home := _home(top)) and (file := source_code.source_file(home, name)):
            (folder / file.relative_to(home)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / file.relative_to(home))
            with suppress(SyntaxError):  # It cannot have been imported.
                package = name if file.stem == "__init__" else name.rpartition(".")[0]
                waiting += source_code.imports(ast.parse(file.read_bytes()), package)
    (folder / REQUIREMENTS).write_text("\n".join(sorted(required)))


def _home(top: str) -> Path | None:
    """Return the folder that holds a top-level module or package."""
    found = find_spec(top)
    place = next(iter(found.submodule_search_locations or ()), found.origin) if found else None
    return Path(place).parent if place else None


def _folder(root: Path, model: str) -> Path:
    return root / CODE / hashlib.sha256(model.encode()).hexdigest()[:12]


def _is_published(distribution: metadata.Distribution) -> bool:
    """One that was installed from a folder or a URL may have a name that a stranger owns on the index."""
    if distribution.name in PACKAGES or (distribution.read_text("INSTALLER") or "").strip() == "conda":
        return True
    is_installed = Path(str(distribution.locate_file(""))).name in ("site-packages", "dist-packages")
    return is_installed and distribution.read_text("direct_url.json") is None
