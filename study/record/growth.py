"""How an edited study file continues a study: what it may add, and which changes are refused.

It may add models, tasks, trials and seeds. What it leaves out stays in the record and in the outputs, and is not
trained further. A change is refused if new trials could not be compared with old ones.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from search_spaces.declaration import Dimension
from study.config.plan import Pair, Plan, without_idle_ensembles
from study.record import format1
from study.record.manifest import Manifest, encoded
from trainables import learners
from trainables.errors import InputError

Value = TypeVar("Value")


def checked_plan(folder: Path, stored: Manifest, plan: Plan) -> Plan:
    """Return the plan with the names, spaces and rules that the stored study began with, or refuse it."""
    plan = _with_stored_names(stored, _with_stored_defaults(stored, plan))
    plan = format1.continued(stored, plan)
    plan = without_idle_ensembles(replace(plan, inner_folds=_kept_inner_folds(stored, plan)))
    wanted = Manifest.of(plan)
    stored = format1.with_fingerprints(stored, wanted)
    if reason := format1.why_not_resumable(stored, wanted, plan):
        raise InputError(
            f"{folder} cannot be resumed or extended: {reason}. "
            "study.report and study.predict still open it; give a new --out to run the study again"
        )
    old, new = (manifest.budget.model_dump(exclude={"trials", "seeds", "inner_folds"}) for manifest in (stored, wanted))
    changes = {
        "budget": list(_differences(old, new)),
        "task": list(_task_changes(stored, wanted)),
        "model": [*_model_changes(stored, wanted), *_space_changes(stored, wanted, plan)],
    }
    if any(changes.values()):
        listed = "; ".join(dict.fromkeys(change for found in changes.values() for change in found))
        nouns = " and ".join(noun for noun, found in changes.items() if found)
        rename = "" if changes["budget"] else f" give the changed {nouns} a new name to add it beside the old,"
        raise InputError(
            f"{folder} holds a different study, whose trials could not be compared with new ones: {listed}. "
            f"Undo that,{rename} or give a new --out"
        )
    return replace(plan, spaces={pair: stored.spaces.get(pair, space) for pair, space in plan.spaces.items()})


def extended_manifest(stored: Manifest, plan: Plan) -> Manifest:
    """Return the stored manifest with all that a checked plan adds to it."""
    wanted = Manifest.of(plan)
    stored = format1.with_fingerprints(stored, wanted)
    sized = {
        name: replace(task, largest_set=wanted.tasks.get(name, task).largest_set) for name, task in stored.tasks.items()
    }
    return replace(
        stored,
        source=wanted.source or stored.source,
        budget=wanted.budget,
        models=stored.models | wanted.models,
        tasks=_appended(sized, wanted.tasks),
        spaces=_appended(stored.spaces, wanted.spaces),
        given=stored.given | wanted.given,
        left_out=tuple(pair for pair in stored.spaces if pair not in wanted.spaces),
    )


def _with_stored_defaults(stored: Manifest, plan: Plan) -> Plan:
    """The default epochs depend on the models and tasks. If the study file never gave them, they stay as they were."""
    kept = stored.budget.model_dump(include={"epochs", "patience"} - stored.budget.model_fields_set)
    return replace(plan, spec=replace(plan.spec, budget=plan.spec.budget.with_defaults(kept)))


def _kept_inner_folds(stored: Manifest, plan: Plan) -> dict[str, int]:
    """A task keeps what it began with, whatever the default is now. Another value in the study file is a change."""
    kept = dict(plan.inner_folds)
    for name in kept.keys() & stored.tasks.keys():
        if plan.spec.budget.inner_folds is None or kept[name] == max(stored.tasks[name].inner_folds, 1):
            kept[name] = stored.tasks[name].inner_folds
    return kept


def _appended(old: dict[Any, Value], new: dict[Any, Value]) -> dict[Any, Value]:
    return old | {key: value for key, value in new.items() if key not in old}


def _with_stored_names(stored: Manifest, plan: Plan) -> Plan:
    """A model or task that has only changed its name keeps the old one, so that nothing is trained twice.

    A default name changes too when its kind of task is listed a second time, since the options become part of it.
    """
    spec = plan.spec

    def is_same_task(old: str, new: str) -> bool:
        entry, data = stored.tasks[old], plan.datasets[new]
        if entry.options != {"task": spec.tasks[new].kind, **spec.tasks[new].options}:
            return False
        if spec.budget.inner_folds and plan.inner_folds[new] != max(entry.inner_folds, 1):
            return False
        return entry.data == format1.as_format1_dataset(entry, data).fingerprint()

    def is_same_model(old: str, new: str) -> bool:
        known, learner = spec.models[new].hyperparameters, spec.models[new].learner
        given = (space for pair, space in stored.given.items() if pair.model == old)
        as_given = all(_same({k: space[k] for k in space if k in known}, spec.given_space(new)) for space in given)
        return as_given and _same(_fields(format1.with_fingerprint(stored.models[old], learner)), _fields(learner))

    tasks = _old_names(stored.tasks, spec.tasks, is_same_task)
    models = _old_names(stored.models, spec.models, is_same_model)

    def by_pair(entries: dict[Pair, Value]) -> dict[Pair, Value]:
        return {Pair(tasks[pair.task], models[pair.model]): value for pair, value in entries.items()}

    renamed = {new: old for new, old in (*tasks.items(), *models.items()) if new != old}
    spec = replace(
        spec,
        tasks={tasks[name]: task for name, task in spec.tasks.items()},
        models={models[name]: model for name, model in spec.models.items()},
    )
    datasets = {tasks[name]: data for name, data in plan.datasets.items()}
    inner_folds = {tasks[name]: count for name, count in plan.inner_folds.items()}
    return Plan(spec, datasets, inner_folds, by_pair(plan.spaces), by_pair(plan.skipped), renamed)


def _old_names(
    old: Mapping[str, object], new: Mapping[str, object], same: Callable[[str, str], bool]
) -> dict[str, str]:
    """Map each name in the study file to its name in the folder."""
    names, free = {}, [name for name in old if name not in new]
    for name in new:
        names[name] = name if name in old else next((other for other in free if same(other, name)), name)
        if names[name] != name:
            free.remove(names[name])
    return names


def _task_changes(stored: Manifest, wanted: Manifest) -> Iterator[str]:
    for name in (name for name in wanted.tasks if name in stored.tasks):
        entries = stored.tasks[name], wanted.tasks[name]
        old, new = ({**task.options, "data": task.data, "inner_folds": max(task.inner_folds, 1)} for task in entries)
        yield from _differences(old, new, f"tasks.{name}.")


def _model_changes(stored: Manifest, wanted: Manifest) -> Iterator[str]:
    for name in (name for name in wanted.models if any(pair.model == name for pair in stored.spaces)):
        old, new = (_fields(manifest.models[name]) for manifest in (stored, wanted))
        if old["model"] != new["model"]:
            old, new = ({"model": fields["model"]} for fields in (old, new))
        if old.pop("code", "") != new.pop("code", ""):
            yield f"the code of {old['model']} was edited"
        yield from _differences(old, new, f"models.{name}.")


def _fields(learner: learners.Learner) -> dict[str, Any]:
    if name := learners.built_in_name(learner):
        return {"model": name}
    fields = asdict(learner)
    return {"model": fields.pop("path"), "family": learner.family, **fields}


def _space_changes(stored: Manifest, wanted: Manifest, plan: Plan) -> Iterator[str]:
    """Other values in the study file count as a change only if the pair would then search something else."""
    for pair in (pair for pair in wanted.spaces if pair in stored.spaces):
        for name, declared in plan.spec.models[pair.model].hyperparameters.items():
            if not _same(stored.given[pair].get(name), wanted.given[pair].get(name)):
                left_out: Dimension = [declared.neutral] if declared.neutral is not None else []
                old, new = (encoded({name: m.spaces[pair].get(name, left_out)}) for m in (stored, wanted))
                yield from _differences(old, new, f"models.{pair.model}.space.")
        for name in stored.spaces[pair].keys() - plan.spec.models[pair.model].hyperparameters.keys():
            yield f"models.{pair.model}.space.{name} was removed"


def _same(old: object, new: object) -> bool:
    """Here 1 is not 1.0. As max_features, for one, they mean one feature and all features."""
    return json.dumps(old, sort_keys=True, default=repr) == json.dumps(new, sort_keys=True, default=repr)


def _differences(old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key in {**old, **new}:
        if key not in old or key not in new:
            yield f"{prefix}{key} was {'added' if key in new else 'removed'}"
        elif not _same(old[key], new[key]):
            yield f"{prefix}{key} was {json.dumps(old[key])} and is now {json.dumps(new[key])}"
