"""A paragraph of methods for each task, made from the record, for the user to paste into a paper."""

from study.outputs.html.formats import listed
from study.outputs.html.task_data import TaskData
from study.search.suggestions import RANDOM_TRIALS

_LIBRARIES = {"set-study": "set-study", "torch": "PyTorch", "scikit-learn": "scikit-learn", "optuna": "Optuna"}


def methods(data: TaskData) -> str:
    if not data.tested:
        return ""
    compared = f"We compared {listed(list(data.tested))} with a constant and with a model of set sizes alone"
    return " ".join([_data(data), f"{compared}, by {data.metric}.", *_search(data), *_testing(data), _versions(data)])


def _data(data: TaskData) -> str:
    examples = data.analysis.table.examples
    count, units = len(examples.targets), int(examples.units.max()) + 1
    tested = f"{count:,} examples" + (f" in {units:,} groups, none of which was divided," if units < count else "")
    how = f"in {data.entry.folds}-fold cross-validation" if data.entry.folds else "as one held-out test set"
    return f"The data were {data.entry.description[0].rstrip('.')}. We tested {tested} {how}."


def _search(data: TaskData) -> list[str]:
    budget, results = data.record.manifest.budget, data.analysis.table.results
    counts = [search.trials for model in data.tested for search in results[model]]
    each = "each model and fold" if data.entry.folds else "each model"
    if max(counts) == 1:
        sentences = ["Each model had one setting of its hyperparameters, so there was no search."]
    else:
        way = "random search"
        if budget.search == "adaptive":  # Its first trials are not yet the estimator's.
            rest = "a tree-structured Parzen estimator" if max(counts) > RANDOM_TRIALS else way
            way = f"{rest}, beginning with fixed default settings"
        trials = f"{max(counts)}" if min(counts) == max(counts) else f"{min(counts)} to {max(counts)}"
        sentences = [f"Hyperparameters were chosen by {way}, in {trials} trials for {each}."]
        if any(run.outcome.state == "pruned" for runs in data.trials.values() for run in runs):
            sentences.append("Weak trials were stopped early by successive halving.")
    if any(data.record.manifest.models[model].has_epochs for model in data.tested):
        sentences.append(f"Networks trained for at most {budget.epochs} epochs, and kept their best on validation.")
        if data.entry.folds and not data.entry.inner_folds:  # This is format 1.
            sentences.append("Each winner was then retrained on the training and validation examples together.")
    if data.entry.inner_folds > 1:
        basis = f"the out-of-fold loss of an inner {data.entry.inner_folds}-fold cross-validation"
        return [*sentences, f"Settings and models were chosen by {basis}, on which predictions were also calibrated."]
    return [*sentences, "Settings and models were chosen on validation examples."]


def _testing(data: TaskData) -> list[str]:
    row, is_folded = data.summaries[data.recommended], data.entry.folds > 0
    seeds = int(row.numbers["seeds"])
    sentences = [
        f"Test scores are means over {seeds} seeds." if seeds > 1 else "Test scores come from one seed.",
        "The 95% intervals come from a cluster-robust variance of the per-example test predictions"
        + (", with that of the seeds added" if seeds > 1 else "")
        + (", inflated because the folds share training data." if is_folded else "."),
        "Differences are paired, and corrected for the number of models by Bonferroni's rule.",
    ]
    if replaced := [model for model, tested in data.tested.items() if "replaced" in tested.summary.notes]:
        sentences.insert(
            1, f"Where retraining failed for {listed(replaced)}, the winning trial's own model was tested."
        )
    if is_folded and len(data.tested) > 1:
        sentences.insert(
            0, "For the score of the whole procedure, each fold chose its model without its test examples."
        )
    if len(data.tested) > 1 and not data.target.format1:
        sentences.insert(0, "Of practically equal models, cheap ones and those that ignore order were preferred.")
    return sentences


def _versions(data: TaskData) -> str:
    runs = [run for tested in data.tested.values() for run in tested.summary.runs]
    found = {
        name: sorted({run.versions[key] for run in runs if key in run.versions}) for key, name in _LIBRARIES.items()
    }
    return f"We used {listed([f'{name} {listed(versions)}' for name, versions in found.items() if versions])}."
