"""Reading and continuing a study that began in format 1, the format of release 0.1.0.

Its tasks keep their metric, and the rules by which their trials were scored and ranked. `Target.format1` marks them.
"""

from dataclasses import replace

from study.config.plan import Plan
from study.record.manifest import Manifest, ResultEntry, TaskEntry
from study.record.runs import Run
from trainables.data import Dataset
from trainables.learners import built_in_name
from trainables.learners.export_file import Signature
from trainables.learners.network.learner import Network
from trainables.learners.protocol import Learner


def continued(stored: Manifest, plan: Plan) -> Plan:
    """Return the plan with the data of the stored format 1 tasks as that format had them."""
    datasets = {
        name: as_format1_dataset(stored.tasks[name], data) if name in stored.tasks else data
        for name, data in plan.datasets.items()
    }
    return replace(plan, datasets=datasets)


def as_format1_dataset(task: TaskEntry, data: Dataset) -> Dataset:
    """Give a format 1 task's data the metric that was the default then, and the names that its classes had."""
    old = task.signature.target
    if not old.format1:
        return data
    if task.options["task"] != "table":  # Any other task names its metric and its classes itself.
        return replace(data, format1=True)
    alike = list(map(_respelled, data.classes)) == list(map(_respelled, old.classes))
    return replace(data, format1=True, metric=old.metric, classes=old.classes if alike else data.classes)


def with_fingerprints(stored: Manifest, wanted: Manifest) -> Manifest:
    """Format 1 kept no fingerprint of users' own networks, so their code counts as it is at the next launch."""
    models = {name: with_fingerprint(old, wanted.models.get(name)) for name, old in stored.models.items()}
    return replace(stored, models=models)


def with_fingerprint(old: Learner, new: Learner | None) -> Learner:
    if isinstance(old, Network) and isinstance(new, Network) and not (old.code or built_in_name(old)):
        return replace(old, code=new.code)
    return old


def result_entry(trials: int, winner: int | None, retrainings: list[Run], seeds: int) -> ResultEntry | None:
    """Format 1 kept no list of results, so work out a search's result from its runs. Return None if it has none.

    If the present winner still lacks final runs, the last winner that has them all stands.
    """
    if winner is None:
        return ResultEntry(trials, None, ())
    for trial in [winner, *(run.trial for run in sorted(retrainings, key=lambda run: -run.started))]:
        runs = sorted((run.purpose, run.repeat or 0) for run in retrainings if run.trial == trial)
        if sum(purpose == "final" for purpose, _ in runs) >= seeds:
            return ResultEntry(trials, trial, tuple(runs))
    return None


def why_not_resumable(stored: Manifest, wanted: Manifest, plan: Plan) -> str:
    """Return which fix has changed a task's data since format 1, or "" if none has."""
    for name, task in stored.tasks.items():
        now = wanted.tasks.get(name)
        if not (task.signature.target.format1 and now and now.options == task.options and now.data != task.data):
            continue
        if task.options["task"] == "hyperlink" and task.options["embeddings"] == "held_out":
            return (
                f"the embeddings of task {name} saw the edges behind its training labels, which misled the models, "
                "and this release removes those edges too"
            )
        if leaks := sorted({column for fold in plan.datasets[name].leaks for column in fold}):
            return (
                f"task {name} decided once for all folds whether {', '.join(leaks)} gives the target away, "
                "and this release lets each fold decide"
            )
        if task.options["task"] == "table":
            changes = _reading_changes(task.signature, now.signature)
            return f"task {name} now has {changes}; if its file is as it was, this release reads it more carefully"
    return ""


def _reading_changes(old: Signature, new: Signature) -> str:
    before, after = ({(field.name, field.type) for field in signature.schema.fields} for signature in (old, new))
    if columns := sorted({name for name, _ in before ^ after}):
        return f"other inputs ({', '.join(columns)})"
    return "other classes" if old.target.classes != new.target.classes else "other rows or values"


def _respelled(label: str) -> object:
    """Format 1 wrote a class that is a number or a truth value in its own way."""
    try:
        return float(label.replace(",", "."))
    except ValueError:
        return label.lower()
