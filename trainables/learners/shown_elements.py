"""The elements that count most in a few test examples, which a tested run keeps for the report."""

from typing import Any

import numpy as np

from trainables.data.preprocessing import Prepared
from trainables.learners import built_in_name
from trainables.learners.explanation import Explained, contributions
from trainables.learners.pooled.pooling import sample_elements
from trainables.learners.protocol import Learner
from trainables.learners.training import Training
from trainables.storage import Arrays, as_array, under

EXAMPLES, SHOWN, MOST_ELEMENTS = 3, 8, 3000


def shown_elements(learner: Learner, training: Training, arrays: Arrays) -> Arrays:
    """`arrays` are the training's. A user's own model may refuse sets of one element, which must not cost the run."""
    try:
        return _explained(learner, training, arrays)
    except Exception:
        if built_in_name(learner) and not learner.combines:
            raise
        return {}


def _explained(learner: Learner, training: Training, arrays: Arrays) -> Arrays:
    """Of large examples only a sample is explained."""
    task, data, recipe = training.task, training.data, training.recipe
    model = learner.load_calibrated(
        under("network", arrays), recipe.params | recipe.model_params, data.target, training.scale
    )
    places = np.unique(data.target.strata(data.targets[data.test]), return_index=True)[1]  # Their targets differ.
    places = places[np.unique(np.linspace(0, len(places) - 1, EXAMPLES).astype(int))]
    rows, owners = sample_elements(data.sets, data.test[places], MOST_ELEMENTS, np.random.default_rng(0))
    if not len(rows):
        return {}
    found = contributions(
        [Explained(model, data.sets, *task.preprocessing.columns_of_examples(data.schema))],
        data.target,
        rows,
        data.target.answers(arrays["predictions"][places], training.thresholds),
        owners,
    )
    found, shown = np.nan_to_num(found), []
    for number, place in enumerate(places.tolist()):
        own, values = rows[owners == number], found[owners == number]
        target = int(values.max(0, initial=-np.inf).argmax())  # Of several, the most favoured is shown.
        top = np.abs(values[:, target]).argsort(kind="stable")[::-1][:SHOWN]
        top = top[(-values[top, target]).argsort(kind="stable")]
        elements = list(zip(_labels(task, own[top]), values[top, target].tolist(), strict=True))
        shown.append({"place": place, "target": target, "explained": len(own), "elements": elements})
    return {"contributions": as_array(shown)}


def _labels(task: Prepared, rows: np.ndarray) -> list[str]:
    """Name each element by its place in the user's file, if it has one, and by its first few values."""
    data, scaling = task.data, task.preprocessing
    schema, tokens, reals = data.schema, data.sets.tokens[rows], data.sets.reals[rows]
    fields = [field for field in schema.fields if field.is_token] if schema else []
    columns: list[list[Any]] = []
    for i, vocabulary in enumerate(scaling.vocabularies):
        known = [vocabulary[code - 1] if code else None for code in tokens[:, i]]
        columns.append(["(rare)" if t is None else fields[i].categories[t] if schema else str(t) for t in known])
    numbers = {f.name for f in schema.fields if f.type == "number"} if schema else set()
    places = [i for name, i in schema.real_columns().items() if name in numbers] if schema else range(reals.shape[1])
    for i in list(places)[:3]:
        mean, gain = scaling.scaling[:, i]
        columns.append([f"{mean + (value / gain if gain else 0):.3g}" for value in reals[:, i]])
    telling = [column for column in columns if len(set(column)) > 1][:3] or columns[:1]
    values = [", ".join(column[row][:30] for column in telling) for row in range(len(rows))]
    if not data.origins:
        return values
    return [": ".join(filter(None, [data.origins.describe(row), text])) for row, text in zip(rows, values, strict=True)]
