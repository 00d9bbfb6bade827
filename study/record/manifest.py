"""What a study folder says of its study, so that it can be read without the study file or the data."""

import secrets
from dataclasses import asdict, dataclass
from typing import Any

from search_spaces import Range, Space
from study.config.plan import Pair, Plan
from study.config.spec import Budget
from trainables.data.schema import Schema
from trainables.learners.bundle import Target
from trainables.models import MODELS, Model


@dataclass(frozen=True)
class TaskEntry:
    options: dict[str, Any]  # with the kind of task under "task"
    data: str  # its fingerprint
    target: Target
    folds: int  # 0 for a single split
    description: list[str]


@dataclass(frozen=True)
class Manifest:
    id: str  # tells studies of one name apart on a tracking server
    name: str
    source: str
    budget: Budget  # of the first launch
    models: dict[str, str | Model]  # a key of MODELS, or a user's own
    tasks: dict[str, TaskEntry]
    spaces: dict[Pair, Space]
    requested: dict[str, Any]  # the ranges that the study file gave

    @classmethod
    def of(cls, plan: Plan) -> "Manifest":
        spec, kinds = plan.spec, {model: kind for kind, model in MODELS.items()}
        models: dict[str, str | Model] = {name: kinds.get(m.model, m.model) for name, m in spec.models.items()}
        tasks = {}
        for name, data in plan.datasets.items():
            sets, entry = data.sets, spec.tasks[name]
            schema = data.schema or Schema.generic(sets.tokens.shape[1], sets.reals.shape[1], sets.max_members > 1)
            target = Target(schema, sets.ordered, data.kind, data.classes, data.metric, data.format1)
            options = {"task": entry.kind, **entry.options}
            tasks[name] = TaskEntry(options, data.fingerprint(), target, len(data.folds), plan.describe(name))
        own = {name: _encoded(model.own_space) for name, model in spec.models.items() if model.own_space}
        requested = {"space": _encoded(spec.space), "space of": own}
        return cls(secrets.token_hex(4), spec.name, spec.source, spec.budget, models, tasks, plan.spaces, requested)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Manifest":
        return cls(
            **{key: content[key] for key in ("id", "name", "source", "requested")},
            budget=Budget(**content["budget"]),
            models={name: m if isinstance(m, str) else Model(**m) for name, m in content["models"].items()},
            tasks={
                name: TaskEntry(**task | {"target": Target.from_json(task["target"])})
                for name, task in content["tasks"].items()
            },
            spaces={Pair(task, model): _decoded(space) for task, model, space in content["spaces"]},
        )

    def to_json(self) -> dict[str, Any]:
        spaces = [[pair.task, pair.model, _encoded(space)] for pair, space in self.spaces.items()]
        return asdict(self) | {"budget": self.budget.model_dump(), "spaces": spaces}

    def identity(self) -> dict[str, Any]:
        """All that decides results, apart from the number of trials."""
        models = {name: model if isinstance(model, str) else asdict(model) for name, model in self.models.items()}
        tasks = {name: {**task.options, "data": task.data} for name, task in self.tasks.items()}
        return {"models": models, **self.budget.model_dump(exclude={"trials"}), **self.requested, "tasks": tasks}

    def searches(self, pair: Pair) -> list[Pair]:
        return [pair._replace(fold=fold) for fold in range(self.tasks[pair.task].folds)] or [pair.whole]

    def models_of(self, task: str) -> list[str]:
        return [pair.model for pair in self.spaces if pair.task == task]

    def metric(self, task: str) -> str:
        return self.tasks[task].target.metric


def _encoded(space: Space) -> dict[str, Any]:
    return {key: asdict(values) if isinstance(values, Range) else values for key, values in space.items()}


def _decoded(space: dict[str, Any]) -> Space:
    return {key: Range(**values) if isinstance(values, dict) else values for key, values in space.items()}
