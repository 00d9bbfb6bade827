"""A study's model on new labelled data: its scores with their intervals, from the same analysis as the study's."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from study.analysis import comparison, intervals, verdicts
from study.analysis.estimates import estimate
from study.analysis.predictions import Examples, Predicted
from study.record import folder
from study.record.store import Record
from trainables.errors import InputError, InputWarning
from trainables.predictor import Given, Predictor
from trainables.readers import new_labels
from trainables.readers.options import TableOptions

LEAST_EXAMPLES = 2
_LABEL_OPTIONS = ("target", "censored", "event", "group", "predict")


def evaluate(root: Path, model: Path, data: Given, targets: Given | None, dialect: dict[str, Any]) -> pd.DataFrame:
    """Return the rows of scores.csv. `attrs["notes"]` holds sentences that a reader of them needs."""
    if not (root / folder.MANIFEST).exists():
        raise InputError(f"{root} is no study folder; new data is compared with the study's, so a model is not enough")
    record, predictor = Record(root), Predictor(model)
    task, target = predictor.header.task, predictor.target
    options = _label_options(record.manifest.tasks[task].options)
    options = replace(options, group=predictor.header.signature.schema.group or options.group)
    new = predictor.read(data, targets, options.target_names[0], **dialect)
    places, values, groups, notes = new_labels.read(new, options, target)
    for note in notes:
        warnings.warn(f"{new.table.source}: {note}", InputWarning, stacklevel=2)
    own = np.arange(len(places)) if groups is None else np.where(groups == "", -1 - np.arange(len(places)), groups)
    units = np.unique(own.astype(str), return_inverse=True)[1]
    if units.max(initial=0) + 1 < LEAST_EXAMPLES:
        new.table.fail(f"a score needs at least {LEAST_EXAMPLES} examples or groups with a target")

    examples = Examples.of(target, values, np.zeros(len(places), int), units)
    predicted = Predicted.of(target, predictor.outputs(new)[0][places], predictor.thresholds)
    scores = pd.DataFrame(score_rows(examples, predicted))
    if scores.empty:
        new.table.fail("no two examples can be compared; one must have its event before the other's time")
    scores.insert(0, "model", predictor.header.model)
    reference, schema = record.reference(task), predictor.header.signature.schema
    scores.attrs["notes"] = [
        *_caveats(examples, predictor.header.test_score, set(scores.metric)),
        *comparison.sentences(reference, new, schema, places, groups),
    ]
    return scores


def score_rows(examples: Examples, predicted: Predicted) -> list[dict[str, Any]]:
    """Return a row for each metric that is defined, with the objective first. Several targets follow their mean."""
    target, rows = examples.target, []
    for metric in sorted(examples.scores(predicted), key=lambda name: name != target.metric):
        by_metric = Examples.of(replace(target, metric=metric), examples.targets, examples.folds, examples.units)
        each = [(one.name, one.examples, one.of(predicted)) for one in by_metric.by_target] if target.parts else []
        for name, own, answers in [(None, by_metric, predicted), *each]:
            if own.is_scorable:
                score, low, high = intervals.of_score(own, estimate(own, answers))
                named = {"target_name": name} if target.parts else {}
                rows.append(
                    named | {"metric": metric, "score": score, "low": low, "high": high, "examples": len(own.folds)}
                )
    return rows


def _label_options(task: dict[str, Any]) -> TableOptions:
    """The models of built-in tasks and of users' own code take their targets from a column called target."""
    if task["task"] != "table":
        return TableOptions(path=Path(), target="target")
    return TableOptions(path=Path(), **{name: task[name] for name in _LABEL_OPTIONS if name in task})


def _caveats(examples: Examples, in_study: float | None, metrics: set[str]) -> list[str]:
    found = [] if in_study is None else [f"In the study, its test {examples.metric} was {in_study:.4g}."]
    if examples.metric not in metrics:
        found.append(f"Here {examples.metric} has no meaning, since the targets give nothing to compare.")
    elif shortage := verdicts.shortage(examples):
        found.append(f"The intervals are rough: {shortage}.")
    elif rare := verdicts.rare_classes(examples):
        found.append(f"The scores by class rest on too little, and their intervals may be too narrow: {rare}.")
    for own in [one.examples for one in examples.by_target] or [examples]:
        absent = [f'"{name}"' for label, name in enumerate(own.classes) if label not in own.targets]
        if absent and own.is_scorable and len(own.classes) > 2:
            found.append(f"No example is of class {', '.join(absent)}, so a mean over the classes is not the study's.")
    scored = {one.name for one in examples.by_target}
    if unscored := [part.name for part in examples.target.parts if part.name not in scored]:
        found.append(f"The mean leaves out {', '.join(unscored)}, for lack of two values, so it is not the study's.")
    return found
