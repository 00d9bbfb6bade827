"""The study file: reading it, and checking all that can be checked without the data."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from ruamel.yaml import YAML, YAMLError

from search_spaces import PRESETS, SPACES, Range, Space, Value
from trainables.errors import InputError, unknown
from trainables.models import MODELS
from trainables.tasks import TASKS, Task

MOST = 100_000
Count = Annotated[int, Field(ge=1, le=MOST, strict=True)]

# What each hyperparameter can be, whatever its range.
_DOMAINS: dict[str, TypeAdapter[Any]] = {
    "hidden_size": TypeAdapter(Annotated[int, Field(ge=1, le=4096, strict=True)]),
    "truncate_k": TypeAdapter(Annotated[int, Field(ge=1, strict=True)]),
    "mc_samples": TypeAdapter(Annotated[int, Field(ge=1, le=1000, strict=True)]),
    "learning_rate": TypeAdapter(Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]),
    "batch_size": TypeAdapter(Count),
}


class Budget(BaseModel):
    model_config = ConfigDict(frozen=True)

    trials: Count = 12
    epochs: Count = 100
    patience: Count | None = 20
    seeds: Annotated[int, Field(ge=1, le=1000, strict=True)] = 3
    seed: Annotated[int, Field(ge=0, strict=True)] = 0


class Hardware(BaseModel):
    """Settings that may change from one launch on a folder to the next."""

    model_config = ConfigDict(frozen=True)

    gpus_per_trial: Annotated[float, Field(ge=0, le=1, strict=True)] = 0.25
    cuda_graphs: bool = False


@dataclass(frozen=True)
class TaskSpec:
    kind: str  # a key of TASKS
    task: Task

    @property
    def options(self) -> dict[str, Any]:
        """As JSON, without paths: a file is known by its content, so that it may move."""
        values = TypeAdapter(type(self.task)).dump_python(self.task, mode="json")
        return {key: value for key, value in values.items() if not isinstance(getattr(self.task, key), Path)}


@dataclass(frozen=True)
class Spec:
    name: str
    models: list[str]
    tasks: dict[str, TaskSpec]  # by their names
    budget: Budget
    hardware: Hardware
    space: Space  # the user's ranges, which replace the models' own


def read(source: str) -> Spec:
    """`source` is a study file or the name of a preset."""
    path = Path(source) if Path(source).is_file() else PRESETS.get(source)
    if path is None:
        raise InputError(f"{source}: no such study file; {unknown('preset', source, PRESETS)}")
    with _within(path):
        try:
            content = YAML(typ="safe", pure=True).load(path)
        except (YAMLError, OSError, ValueError) as error:
            mark = getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", None) or str(error).splitlines()[0]
            raise InputError(f"{f'line {mark.line + 1}: ' if mark else ''}cannot be read as YAML: {problem}") from error
        return parse(content, path.stem, path.parent)


def parse(content: object, name: str, folder: Path) -> Spec:
    """Paths in `content` are relative to `folder`."""
    keys = ["models", "tasks", "space", *Budget.model_fields, *Hardware.model_fields]
    settings = _mapping(content, "key", keys)
    models = _listed(settings, "models")
    for model in models:
        if not isinstance(model, str) or model not in MODELS:
            raise InputError(unknown("model", model, MODELS))
        if models.count(model) > 1:
            raise InputError(f'models: "{model}" is listed twice')
    with _within("space"):
        searched = dict.fromkeys(key for model in models for key in SPACES[model])
        ranges = _mapping(settings.get("space") or {}, "hyperparameter", list(searched))
        space = {key: _dimension(key, value) for key, value in ranges.items()}
    tasks = _tasks(_listed(settings, "tasks"), folder)
    return Spec(name, models, tasks, Budget.model_validate(settings), Hardware.model_validate(settings), space)


def _tasks(entries: list[Any], folder: Path) -> dict[str, TaskSpec]:
    entries = [entry if isinstance(entry, Mapping) else {"task": entry} for entry in entries]
    kinds = [entry.get("task") for entry in entries]
    tasks = {}
    for number, (kind, entry) in enumerate(zip(kinds, entries, strict=True), 1):
        if kind is None:
            raise InputError(f'tasks: entry {number} needs a "task" key, such as task: table')
        if not isinstance(kind, str) or kind not in TASKS:
            raise InputError(unknown("task", kind, TASKS))
        with _within(f"task {entry.get('name') or kind}"):
            fields = [field.name for field in dataclasses.fields(TASKS[kind])]  # type: ignore[arg-type]
            options = _mapping(entry, "option", ["task", "name", *fields])
            del options["task"]
            name = options.pop("name", None)
            if isinstance(options.get("path"), str):
                options["path"] = _existing(options["path"], folder)
            task = TypeAdapter(TASKS[kind]).validate_python(options)
            if name is None:  # the same task twice is told apart by its options
                shown = (f"{key}_{getattr(value, 'stem', value)}" for key, value in options.items())
                name = "_".join([kind, *shown]) if kinds.count(kind) > 1 else kind
            name = str(name)
            if not 0 < len(name.strip()) <= 100 or not name.isprintable():
                raise InputError("name must be 1 to 100 printable characters; set name")
        if name in tasks:
            raise InputError(f'two tasks are named "{name}"; give each its own name')
        tasks[name] = TaskSpec(kind, task)
    return tasks


def _existing(text: str, folder: Path) -> Path:
    expanded = os.path.expanduser(os.path.expandvars(text))  # noqa: PTH111
    # A variable's value is relative to where it was set, not to the study file.
    path = Path(expanded) if text.startswith("$") else folder / expanded
    if not path.is_file():
        raise InputError(f"no file at {path}{'; set the variable that it names' if '$' in expanded else ''}")
    return path


def _dimension(key: str, given: object) -> Range | list[Value]:
    """A range, a list of choices, or one fixed value."""
    with _within(key):
        if not isinstance(given, Mapping):
            values: list[Any] = given if isinstance(given, list) else [given]
            if not values:
                raise InputError("the list of choices is empty")
            check = _DOMAINS[key].validate_python
            return list(dict.fromkeys(v if (key, v) == ("truncate_k", "all") else check(v) for v in values))
        bounds = TypeAdapter(Range).validate_python(_mapping(given, "key", ["low", "high", "log"]))
        low, high = (_DOMAINS[key].validate_python(bound) for bound in (bounds.low, bounds.high))
        if low > high:
            raise InputError(f"low ({low}) is above high ({high})")
        return Range(low, high, bounds.log)


def _mapping(content: object, kind: str, known: list[str]) -> dict[str, Any]:
    if not isinstance(content, Mapping):
        raise InputError(f'expected lines of "{kind}: value", such as "{known[0]}: ..."')
    for key in content:
        if key not in known:
            raise InputError(unknown(kind, key, known))
    return dict(content)


def _listed(settings: dict[str, Any], key: str) -> list[Any]:
    value = settings.get(key)
    if not value:
        raise InputError(f'"{key}" must list at least one')
    return value if isinstance(value, list) else [value]


@contextmanager
def _within(place: object) -> Iterator[None]:
    """Put `place` before any mistake found inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        key = f"{first['loc'][0]}: " if first["loc"] else ""
        if first["type"] == "missing":
            raise InputError(f'{place}: "{first["loc"][0]}" is missing') from error
        problem = first["msg"].replace("Input should", "must")
        raise InputError(f"{place}: {key}{problem}, not {first['input']!r}") from error
