"""Going on with a study that began in format 1.

Such a study keeps its metric, and the rules that its trials were scored and ranked by: see `Dataset.format1`.
"""

from dataclasses import replace

from study.config.plan import Plan
from study.record.manifest import Manifest
from trainables.learners.bundle import Target
from trainables.models import Model


def continued(stored: Manifest, plan: Plan) -> Plan:
    """The plan with each such task's own metric in place of today's default, and its own names of classes."""
    old = {name: task.target for name, task in stored.tasks.items() if task.target.format1}
    datasets = dict(plan.datasets)
    for name in old.keys() & datasets.keys():
        data = datasets[name] = replace(datasets[name], format1=True)
        if plan.spec.tasks[name].kind == "table":  # any other task names its metric and classes itself
            alike = list(map(_respelled, data.classes)) == list(map(_respelled, old[name].classes))
            datasets[name] = replace(data, metric=old[name].metric, classes=(old[name] if alike else data).classes)
    return replace(plan, datasets=datasets)


def with_code(stored: Manifest, wanted: Manifest) -> Manifest:
    """Format 1 kept no fingerprint of users' own models, so their code counts as it is at the next launch."""
    models = dict(stored.models)
    for name, model in models.items():
        if isinstance(model, Model) and not model.code and isinstance(now := wanted.models.get(name), Model):
            models[name] = replace(model, code=now.code)
    return replace(stored, models=models)


def obstacle(stored: Manifest, wanted: Manifest, plan: Plan) -> str:
    """The fix that has changed a task's data since format 1; empty if there is none."""
    for name, task in stored.tasks.items():
        now = wanted.tasks.get(name)
        if not (task.target.format1 and now and now.options == task.options and now.data != task.data):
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
        if task.options["task"] == "table" and (changes := _reading_changes(task.target, now.target)):
            return f"task {name} now has {changes}; if its file is as it was, this release reads it more carefully"
    return ""


def _reading_changes(old: Target, new: Target) -> str:
    before, after = ({(field.name, field.type) for field in target.schema.fields} for target in (old, new))
    if columns := sorted({name for name, _ in before ^ after}):
        return f"other inputs ({', '.join(columns)})"
    return "other classes" if old.classes != new.classes else "other rows or values"


def _respelled(label: str) -> object:
    """Format 1 wrote a class that is a number or a truth value in its own way."""
    try:
        return float(label.replace(",", "."))
    except ValueError:
        return label.lower()
