"""A fingerprint of the code of a user's own model, so that results of two versions of it are never mixed."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

OUR_PACKAGES = ("study", "trainables", "search_spaces")


def fingerprint(path: str) -> str:
    """Of the imported module that `module:Class` names, and of what it imports from its own folder or package.

    Comments, docstrings and layout do not count. A module without a source file, such as a notebook, gives "".
    """
    name = path.partition(":")[0]
    top = sys.modules[name.partition(".")[0]]
    home = _home(top)
    if home is None:
        return ""
    installed = home.name in ("site-packages", "dist-packages")  # its neighbours there are other people's libraries
    sources: dict[str, str] = {}
    waiting = [name]
    while waiting:
        name = waiting.pop()
        package, file = name.partition(".")[0], _source_file(home, name)
        if name in sources or not file or package in OUR_PACKAGES or (installed and package != top.__name__):
            continue
        try:
            tree = ast.parse(file.read_bytes())
        except SyntaxError:  # so it cannot have been imported, and has no part in the model
            continue
        sources[name] = ast.unparse(_without_docstrings(tree))
        waiting += _imports(tree, name if file.stem == "__init__" else name.rpartition(".")[0])
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:16] if sources else ""


def _home(top: ModuleType) -> Path | None:
    """The folder that holds a top-level module or package."""
    places = [*getattr(top, "__path__", []), getattr(top, "__file__", None)]
    return Path(places[0]).parent if places[0] else None


def _source_file(home: Path, module: str) -> Path | None:
    stem = home.joinpath(*module.split("."))
    return next((file for file in (stem / "__init__.py", stem.with_suffix(".py")) if file.is_file()), None)


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """Every name that may be a module which this one imports, also inside a function."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")) * bool(package):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _without_docstrings(tree: ast.Module) -> ast.Module:
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return tree
