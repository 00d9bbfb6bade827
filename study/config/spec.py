"""The study file: reading it, and checking all that can be checked without the data."""

import dataclasses
import os
import pkgutil
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from search_spaces import COMMON, PRESETS, SPACES, Space, rungs
from study.analysis.predictions import BASELINES
from study.config import plugins, ranges, yaml_file
from study.config.validation import Count, mapping, within
from study.outputs import result_tables
from trainables.data import Sets
from trainables.errors import InputError, unknown
from trainables.learners import source_code
from trainables.models import MODELS, Model
from trainables.readers.options import TableOptions
from trainables.tasks import TASKS, Task

Entry = TypeVar("Entry")


class Budget(BaseModel):
    model_config = ConfigDict(frozen=True)

    trials: Count = 12
    epochs: Count = 100
    patience: Count | None = 20
    seeds: Annotated[int, Field(ge=1, le=1000, strict=True)] = 3
    seed: Annotated[int, Field(ge=0, strict=True)] = 0
    search: Literal["adaptive", "random"] = "adaptive"

    @property
    def rungs(self) -> list[int]:
        return rungs(self.epochs) if self.search == "adaptive" else []


class Resources(BaseModel):
    """Settings that may change from one launch on a folder to the next."""

    model_config = ConfigDict(frozen=True)

    minutes: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    gpus_per_trial: Annotated[float, Field(ge=0, le=1)] | None = None
    cuda_graphs: bool = False
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 10


_KEYS = ["models", "tasks", "space", *Budget.model_fields, *Resources.model_fields]


@dataclass(frozen=True)
class ModelSpec:
    model: Model
    default_space: Space
    own_space: Space  # from its entry in the study file
    imported: bool  # a user's own

    def refusal(self, sets: Sets) -> str | None:
        """Why the model cannot take these sets. Every built-in model takes all."""
        refuses = getattr(pkgutil.resolve_name(self.model.path), "refuses", None) if self.imported else None
        return refuses(sets) if refuses else None


@dataclass(frozen=True)
class TaskSpec:
    kind: str  # a key of TASKS, or an import path
    task: Task

    @property
    def options(self) -> dict[str, Any]:
        """As JSON, without paths: a file is known by its content, so that it may move."""
        values = TypeAdapter(type(self.task)).dump_python(self.task, mode="json")
        return {key: value for key, value in values.items() if not isinstance(getattr(self.task, key), Path | None)}


@dataclass(frozen=True)
class Spec:
    name: str
    models: dict[str, ModelSpec]  # by their names
    tasks: dict[str, TaskSpec]
    budget: Budget
    resources: Resources
    space: Space  # the user's ranges, which replace the models' defaults
    code: list[Path]  # modules and packages beside the study file that its models need
    source: str = ""  # the study file's full path, or the preset

    def changed(self, trials: int | None = None, minutes: float | None = None) -> "Spec":
        """With the options of a command in place of the file's."""
        given = {key: value for key, value in {"trials": trials, "minutes": minutes}.items() if value is not None}
        settings = self.budget.model_dump() | self.resources.model_dump() | given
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
    models = _named("model", _listed(settings, "models"), MODELS, partial(_model, folder))
    with within("space"):
        searched = dict.fromkeys(key for model in models.values() for key in model.default_space)
        space = ranges.parse(settings.get("space"), list(searched))
    tasks = _named("task", _listed(settings, "tasks"), TASKS, partial(_task, folder))
    code = plugins.local_code(folder) if any(model.imported for model in models.values()) else []
    return Spec(name, models, tasks, Budget.model_validate(settings), Resources.model_validate(settings), space, code)


def _settings(content: object, *more: str) -> dict[str, Any]:
    for key in content if isinstance(content, Mapping) else ():
        if key in COMMON or key in TableOptions.__dataclass_fields__:
            place = "under space" if key in COMMON else "inside a table task, beside its path"
            raise InputError(f'"{key}" belongs {place}')
    return mapping(content, "key", [*_KEYS, *more])


def _named(
    noun: str, entries: list[Any], catalogue: Mapping[str, object], make: Callable[[str, dict[str, Any]], Entry]
) -> dict[str, Entry]:
    """Models or tasks by name. An entry is a kind, or a mapping with the kind under `noun`, and options."""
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
            if name is None:  # the same task twice is told apart by its options
                shown = (f"{k}_{Path(v).stem if k == 'path' else v}" for k, v in options.items() if k != "space")
                name = "_".join([kind.rpartition(":")[2], *(shown if kinds.count(kind) > 1 else [])])
            name = unicodedata.normalize("NFC", str(name))
            if not 0 < len(name.strip()) <= 100 or not name.isprintable() or (noun == "model" and "/" in name):
                raise InputError(
                    f"name must be 1 to 100 printable characters{', without /' * (noun == 'model')}; set name"
                )
        if noun == "model" and name in BASELINES:
            raise InputError(f'"{name}" is the name of a baseline; give the model another')
        if name in made:
            raise InputError(f'two {noun}s are named "{name}"; give each its own name')
        made[name] = entry
    return made


def _model(folder: Path, kind: str, options: dict[str, Any]) -> ModelSpec:
    if kind in MODELS:
        own = ranges.parse(mapping(options, "option", ["name", "space"]).get("space"), list(SPACES[kind]))
        return ModelSpec(MODELS[kind], SPACES[kind], own, imported=False)
    mapping(options, "option", ["name", "space", "invariant"])
    required, optional = plugins.hyperparameters(kind, folder)
    own = ranges.parse(options.get("space"), [*COMMON, *required, *optional], built_in=False)
    for key in (*required, *own):
        if key in result_tables.RESULTS or key not in COMMON | own:
            raise InputError(f'"{key}" is the name of a result; rename it' if key in own else f'space needs "{key}"')
    invariant = TypeAdapter(bool).validate_python(options.get("invariant", False))
    model = Model(kind, invariant, code=source_code.fingerprint(kind))
    return ModelSpec(model, COMMON, own, imported=True)


def _task(folder: Path, kind: str, options: dict[str, Any]) -> TaskSpec:
    cls = TASKS.get(kind) or plugins.task(kind, folder)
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
