"""The study file: reading it, and checking all that can be checked without the data."""

import dataclasses
import os
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from search_spaces import PRESETS, defaults
from search_spaces.declaration import Space
from search_spaces.hyperparameters import HYPERPARAMETERS
from study.config import model_entries, plugins, space_entries, yaml_file
from study.config.model_entries import ModelSpec
from study.config.validation import Count, mapping, within
from trainables.errors import InputError, unknown
from trainables.learners import BASELINES, LEARNERS, built_in_name
from trainables.readers.options import TableOptions
from trainables.tasks import TASKS, Task

REDUCTION = 3  # The best third of the trials go on from each rung.
FIRST_RUNG = 3  # No trial is judged on fewer epochs.
Entry = TypeVar("Entry")


class Budget(BaseModel):
    """How much is trained. `trials` and `seeds` may grow from one launch to the next."""

    model_config = ConfigDict(frozen=True)

    trials: Count = 12
    epochs: Count = 100
    patience: Count | None = 20
    seeds: Annotated[int, Field(ge=1, le=1000, strict=True)] = 3
    seed: Annotated[int, Field(ge=0, strict=True)] = 0
    search: Literal["adaptive", "random"] = "adaptive"
    inner_folds: Annotated[int, Field(ge=1, le=20, strict=True)] | None = None  # None suits it to each task.

    def with_defaults(self, defaults: Mapping[str, Any]) -> "Budget":
        """Return the budget with these values for the keys that the study file does not give."""
        values = {**self.model_dump(), **defaults, **self.model_dump(exclude_unset=True)}
        return Budget.model_construct(self.model_fields_set, **values)

    @property
    def rungs(self) -> list[int]:
        """The epochs after which weak trials stop: a ninth and a third of all. Earlier, a trial is still warming up."""
        rungs = (self.epochs // REDUCTION**2, self.epochs // REDUCTION) if self.search == "adaptive" else ()
        return [rung for rung in rungs if rung >= FIRST_RUNG]


class Resources(BaseModel):
    """Settings that may change from one launch on a folder to the next."""

    model_config = ConfigDict(frozen=True)

    minutes: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    gpus_per_trial: Annotated[float, Field(ge=0, le=1)] | None = None
    cuda_graphs: bool = False
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 10


_KEYS = ["models", "tasks", "space", *Budget.model_fields, *Resources.model_fields]


@dataclass(frozen=True)
class TaskSpec:
    kind: str  # a key of TASKS, or an import path
    task: Task

    @property
    def options(self) -> dict[str, Any]:
        """The task's options as JSON. Paths are left out: a file is known by its content, so that it may move."""
        values = TypeAdapter(type(self.task)).dump_python(self.task, mode="json")
        return {key: value for key, value in values.items() if not isinstance(getattr(self.task, key), Path | None)}


@dataclass(frozen=True)
class Spec:
    """A study file, read and checked."""

    name: str
    models: dict[str, ModelSpec]  # by their names
    tasks: dict[str, TaskSpec]
    budget: Budget
    resources: Resources
    space: Space  # the user's ranges, which replace the models' defaults
    code: list[Path]  # modules and packages beside the study file that its models need
    automatic: bool = False  # The file names no models. `models` then has the candidates, of which the plan picks some.
    source: str = ""  # the study file's full path, or the preset

    def given_space(self, model: str) -> Space:
        """Return the values that the study file gives for one model's hyperparameters."""
        entry = self.models[model]
        return {name: values for name, values in self.space.items() if name in entry.hyperparameters} | entry.own_space

    def with_options(self, trials: int | None = None, minutes: float | None = None) -> "Spec":
        """Return the study with a command's options in place of the file's."""
        given = {key: value for key, value in {"trials": trials, "minutes": minutes}.items() if value is not None}
        settings = self.budget.model_dump(exclude_unset=True) | self.resources.model_dump() | given
        with within("the command's options"):
            return replace(self, budget=Budget.model_validate(settings), resources=Resources.model_validate(settings))


def read(source: str) -> Spec:
    """`source` is a study file or the name of a preset, and may end in :VARIANT."""
    given, _, variant = source.rpartition(":") if ":" in source and not Path(source).is_file() else (source, "", "")
    path = Path(given) if Path(given).is_file() else PRESETS.get(given)
    if path is None:
        raise InputError(f"{given}: no such study file; {unknown('preset', given, PRESETS)}")
    with within(path):
        settings = _settings(yaml_file.load(path), "variants")
        variants = settings.pop("variants", None)
        if variant:
            if not isinstance(variants, Mapping):
                raise InputError('it has no variants, such as "variants: {short: {trials: 2}}"')
            if variant not in variants:
                raise InputError(unknown("variant", variant, map(str, variants)))
            settings |= _settings(variants[variant])
        named = source.replace(given, str(path.resolve()), 1) if Path(given).is_file() else source
        return replace(parse(settings, "_".join(filter(None, [path.stem, variant])), path.parent), source=named)


def parse(content: object, name: str, folder: Path) -> Spec:
    """Paths in `content` are relative to `folder`."""
    settings = _settings(content)
    automatic = settings.get("models") is None
    entries = list(defaults.CANDIDATES) if automatic else _listed(settings, "models")
    models = _named("model", entries, LEARNERS, partial(model_entries.parse, folder))
    with within("space"):
        # The arguments of a user's own model get their values in its own entry.
        declared = {name: h for model in models.values() for name, h in model.hyperparameters.items() if h.is_built_in}
        space = space_entries.parse(settings.get("space"), declared)
    tasks = _named("task", _listed(settings, "tasks"), TASKS, partial(_task, folder))
    code = [] if all(built_in_name(model.learner) for model in models.values()) else plugins.local_code(folder)
    budget, resources = Budget.model_validate(settings), Resources.model_validate(settings)
    return Spec(name, models, tasks, budget, resources, space, code, automatic)


def _settings(content: object, *more: str) -> dict[str, Any]:
    """Check the file's top-level keys, and say where a misplaced one belongs."""
    for key in content if isinstance(content, Mapping) else ():
        if any(key == declared.name for declared in HYPERPARAMETERS):
            raise InputError(f'"{key}" belongs under space')
        if key in TableOptions.__dataclass_fields__:
            raise InputError(f'"{key}" belongs inside a table task, beside its path')
    return mapping(content, "key", [*_KEYS, *more])


def _named(
    noun: str, entries: list[Any], catalogue: Mapping[str, object], make: Callable[[str, dict[str, Any]], Entry]
) -> dict[str, Entry]:
    """Return the models or the tasks by name. An entry is a kind, or a mapping with options and the kind at `noun`."""
    entries = [dict(entry) if isinstance(entry, Mapping) else {noun: entry} for entry in entries]
    kinds = [entry.pop(noun, None) for entry in entries]
    made = {}
    for number, (kind, options) in enumerate(zip(kinds, entries, strict=True), 1):
        if kind is None:
            raise InputError(f'{noun}s: entry {number} needs a "{noun}" key, such as {noun}: {next(iter(catalogue))}')
        if not isinstance(kind, str) or not (kind in catalogue or ":" in kind):
            raise InputError(unknown(noun, kind, catalogue))
        name = options.pop("name", None)
        with within(f"{noun} {name or kind}"):
            entry = make(kind, dict(options))
            if name is None:
                name = _default_name(kind, options if kinds.count(kind) > 1 else {})
            name = _checked_name(noun, str(name))
        if name in made:
            raise InputError(f'two {noun}s are named "{name}"; give each its own name')
        made[name] = entry
    return made


def _default_name(kind: str, options: dict[str, Any]) -> str:
    """The options are part of the name where a kind is listed twice."""
    parts = [kind.rpartition(":")[2]]
    for key, value in options.items():
        if key not in ("space", "arguments"):
            parts.append(f"{key}_{Path(value).stem if key == 'path' else value}")
    return "_".join(parts)


def _checked_name(noun: str, name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not 0 < len(name.strip()) <= 100 or not name.isprintable() or (noun == "model" and "/" in name):
        without = ", without /" if noun == "model" else ""
        raise InputError(f"name must be 1 to 100 printable characters{without}; set name")
    if noun == "model" and name in BASELINES:
        raise InputError(f'"{name}" is the name of a baseline, which every task gets; give the model another')
    return name


def _task(folder: Path, kind: str, options: dict[str, Any]) -> TaskSpec:
    cls = TASKS.get(kind) or plugins.load_task(kind, folder)
    mapping(options, "option", ["name", *(field.name for field in dataclasses.fields(cls))])  # type: ignore[arg-type]
    for key, hint in get_type_hints(cls).items():
        if Path in (hint, *get_args(hint)) and isinstance(options.get(key), str | Path):
            options[key] = _existing(str(options[key]), folder)
    return TaskSpec(kind, TypeAdapter(cls).validate_python(options))


def _existing(text: str, folder: Path) -> Path:
    expanded = os.path.expanduser(os.path.expandvars(text))  # noqa: PTH111
    # A variable's value is relative to where it was set, not to the study file.
    path = Path(expanded) if text.startswith("$") else folder / expanded
    if not path.exists():
        raise InputError(f"no file at {path}{'; set the variable that it names' if '$' in expanded else ''}")
    return path


def _listed(settings: dict[str, Any], key: str) -> list[Any]:
    value = settings.get(key)
    if not value:
        raise InputError(f'"{key}" must list at least one')
    return value if isinstance(value, list) else [value]
