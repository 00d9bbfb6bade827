"""Users' own code: importing it, and a fingerprint that keeps the results of two versions of it from being mixed."""

import ast
import hashlib
import importlib.util
import pkgutil
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from trainables.errors import InputError, InputWarning

OUR_PACKAGES = ("study", "trainables", "search_spaces")
LIBRARIES = (*OUR_PACKAGES, "sklearn")  # These are no part of a fingerprint, so that they can be upgraded.


def is_ours(path: str) -> bool:
    return path.partition(".")[0] in OUR_PACKAGES


def resolve(path: str) -> Any:
    """Import what `module:name` names."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise InputError(f"this model needs {path}; put its folder on PYTHONPATH ({error})") from error


def warn_if_edited(path: str, trained_with: str) -> None:
    """Warn if the code differs from the fingerprint that an exported model was trained with."""
    resolve(path)
    if trained_with and fingerprint(path) not in ("", trained_with):
        change = f"the code of {path} was edited after this model was trained"
        warnings.warn(f"{change}, so its predictions may differ from the study's", InputWarning, stacklevel=2)


def fingerprint(path: str) -> str:
    """Return a digest of the imported module in `module:name`, and of what it imports from its own folder or package.

    Comments, docstrings, layout and the module's unrelated classes do not count.
    A module without a source file, such as a notebook, gives "".
    """
    name, _, attribute = path.partition(":")
    top = sys.modules[name.partition(".")[0]]
    home = _home(top)
    if home is None:
        return ""
    installed = home.name in ("site-packages", "dist-packages")  # Its neighbours there are other libraries.
    sources: dict[str, str] = {}
    waiting = [name]
    while waiting:
        name = waiting.pop()
        package, file = name.partition(".")[0], source_file(home, name)
        if name in sources or not file or package in LIBRARIES or (installed and package != top.__name__):
            continue
        try:
            tree = ast.parse(file.read_bytes())
        except SyntaxError:  # It cannot have been imported, so it has no part in the model.
            continue
        tree = _without_docstrings(tree)
        sources[name] = ast.unparse(tree if sources else _needed_by(attribute.partition(".")[0], tree))
        waiting += imports(tree, name if file.stem == "__init__" else name.rpartition(".")[0])
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:16] if sources else ""


def _home(top: ModuleType) -> Path | None:
    """Return the folder that holds a top-level module or package."""
    places = [*getattr(top, "__path__", []), getattr(top, "__file__", None)]
    return Path(places[0]).parent if places[0] else None


def source_file(home: Path, module: str) -> Path | None:
    stem = home.joinpath(*module.split("."))
    return next((file for file in (stem / "__init__.py", stem.with_suffix(".py")) if file.is_file()), None)


def imports(tree: ast.Module, package: str) -> Iterator[str]:
    """Yield every name that may be a module which this one imports, also inside a function."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")) * bool(package):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _needed_by(name: str, tree: ast.Module) -> ast.Module:
    """Leave out the classes, functions and imports that `name` does not use, so that a module can gain others."""
    optional: dict[ast.stmt, set[str]] = {}  # the names that each such statement defines
    for node in tree.body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            optional[node] = {node.name}
        elif isinstance(node, ast.Import | ast.ImportFrom) and node.names[0].name != "*":
            optional[node] = {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    used, kept = {name}, list[ast.stmt]()
    while more := [node for node in tree.body if node not in kept and (node not in optional or optional[node] & used)]:
        kept += more
        for inner in (inner for node in more for inner in ast.walk(node)):
            if isinstance(inner, ast.Name):
                used.add(inner.id)
            elif isinstance(inner, ast.Constant) and isinstance(inner.value, str):  # It may be looked up by its name.
                used.add(inner.value)
    return ast.Module([node for node in tree.body if node in kept], [])


def _without_docstrings(tree: ast.Module) -> ast.Module:
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return tree
