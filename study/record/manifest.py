"""study.json: what a folder says of its study, so that it can be read without the study file or the data."""

import hashlib
import secrets
from dataclasses import asdict, dataclass
from typing import Any

from search_spaces.declaration import Range, Space
from study.config.plan import Pair, Plan
from study.config.spec import Budget
from study.record.runs import Purpose
from trainables import learners
from trainables.data.schema import Schema
from trainables.learners.export_file import Signature
from trainables.learners.protocol import Learner
from trainables.targets import Target


@dataclass(frozen=True)
class TaskEntry:
    options: dict[str, Any]  # with the kind of task under "task"
    data: str  # the fingerprint of its data
    signature: Signature
    folds: int  # 0 for a single split
    description: list[str]
    inner_folds: int  # as in the plan
    largest_set: int = 0  # in elements; an older folder gets it at its next launch


@dataclass(frozen=True)
class ResultEntry:
    """The numbers of the runs of one search that a pair's result rests on. `FinishedSearch` holds the runs."""

    trials: int
    winner: int | None
    runs: tuple[tuple[Purpose, int], ...]  # the winner's, each by its purpose and number


@dataclass(frozen=True)
class Manifest:
    """It lists every model, task and pair that the study has ever had, in the order in which they were added."""

    id: str  # This tells studies of one name apart on a tracking server.
    name: str
    source: str  # the study file of the last launch
    budget: Budget  # of the last launch
    models: dict[str, Learner]
    tasks: dict[str, TaskEntry]
    spaces: dict[Pair, Space]  # what each pair searches
    given: dict[Pair, Space]  # the values that the study file gave for it
    # Each pair's last finished result, with an entry for each fold. All outputs show these and nothing newer, so a
    # result stands until the next is complete. It is None in an older folder, whose results the record works out.
    results: dict[Pair, tuple[ResultEntry, ...]] | None
    left_out: tuple[Pair, ...] = ()  # the pairs that the last launch's study file no longer listed

    @classmethod
    def of(cls, plan: Plan) -> "Manifest":
        """Return the manifest of a new study."""
        spec, tasks = plan.spec, {}
        for name, data in plan.datasets.items():
            sets, entry = data.sets, spec.tasks[name]
            schema = data.schema or Schema.generic(sets.tokens.shape[1], sets.reals.shape[1], sets.max_members > 1)
            signature, options = Signature(schema, sets.ordered, data.target), {"task": entry.kind, **entry.options}
            facts = (len(data.folds), plan.describe(name), plan.inner_folds[name], sets.max_size)
            tasks[name] = TaskEntry(options, data.fingerprint(), signature, *facts)
        models = {name: model.learner for name, model in spec.models.items()}
        given = {pair: spec.given_space(pair.model) for pair in plan.spaces}
        return cls(secrets.token_hex(4), spec.name, spec.source, spec.budget, models, tasks, plan.spaces, given, {})

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Manifest":
        tasks = {}
        for name, task in content["tasks"].items():
            signature = Signature.from_json(task["target"])
            facts = (task["folds"], task["description"], task.get("inner_folds", 0), task.get("largest_set", 0))
            tasks[name] = TaskEntry(task["options"], task["data"], signature, *facts)
        spaces = {Pair(task, model): _decoded(space) for task, model, space in content["spaces"]}
        results = None
        if "results" in content:
            given = {Pair(task, model): _decoded(space) for task, model, space in content["given"]}
            results = {Pair(task, model): tuple(map(_result, folds)) for task, model, folds in content["results"]}
        else:  # Format 1 kept the study file's values for all models, and those in each model's entry.
            common, own = content["requested"]["space"], content["requested"]["space of"]
            given = {pair: _decoded(common | own.get(pair.model, {})) for pair in spaces}
        models = {name: learners.from_json(model) for name, model in content["models"].items()}
        budget, left_out = Budget(**content["budget"]), tuple(Pair(*pair) for pair in content.get("left_out", ()))
        budget = Budget.model_construct(set(content.get("budget_given", content["budget"])), **budget.model_dump())
        return cls(
            content["id"], content["name"], content["source"], budget, models, tasks, spaces, given, results, left_out
        )

    def to_json(self) -> dict[str, Any]:
        assert self.results is not None
        tasks = {}
        for name, task in self.tasks.items():
            tasks[name] = {
                key: getattr(task, key)
                for key in ("options", "data", "folds", "description", "inner_folds", "largest_set")
            }
            tasks[name]["target"] = task.signature.to_json()
        return {
            "id": self.id,
            "name": self.name,
            "source": self.source,
            "budget": self.budget.model_dump(),
            "budget_given": sorted(self.budget.model_fields_set),
            "models": {name: learners.to_json(learner) for name, learner in self.models.items()},
            "tasks": tasks,
            "spaces": [[pair.task, pair.model, encoded(space)] for pair, space in self.spaces.items()],
            "given": [[pair.task, pair.model, encoded(space)] for pair, space in self.given.items()],
            "left_out": [[pair.task, pair.model] for pair in self.left_out],
            "results": [[pair.task, pair.model, list(map(asdict, folds))] for pair, folds in self.results.items()],
        }

    def searches(self, pair: Pair) -> list[Pair]:
        """Return a pair's searches: one for each fold, or a single one."""
        return [pair._replace(fold=fold) for fold in range(self.tasks[pair.task].folds)] or [pair.without_fold]

    def models_of(self, task: str) -> list[str]:
        return [pair.model for pair in self.spaces if pair.task == task]

    def target(self, task: str) -> Target:
        return self.tasks[task].signature.target

    def metric(self, task: str) -> str:
        return self.target(task).metric

    def result_digest(self, pair: Pair) -> str:
        """Return a text that changes whenever the pair's result does."""
        return hashlib.sha256(repr((self.results or {}).get(pair)).encode()).hexdigest()[:16]


def encoded(space: Space) -> dict[str, Any]:
    """Return a space as a study file would give it."""
    return {key: asdict(values) if isinstance(values, Range) else values for key, values in space.items()}


def _decoded(space: dict[str, Any]) -> Space:
    return {key: Range(**values) if isinstance(values, dict) else values for key, values in space.items()}


def _result(content: dict[str, Any]) -> ResultEntry:
    return ResultEntry(content["trials"], content["winner"], tuple(map(tuple, content["runs"])))
