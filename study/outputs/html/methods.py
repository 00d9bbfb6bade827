"""A paragraph of methods for each task, made from the record, for the user to paste into a paper."""

from collections import Counter

from study.outputs.html.formats import listed
from study.outputs.html.task_data import TaskData
from study.record.runs import Origin

_LIBRARIES = {"set-study": "set-study", "torch": "PyTorch", "scikit-learn": "scikit-learn", "optuna": "Optuna"}
_ORIGINS: dict[Origin, str] = {
    "default": "began from default settings",
    "random": "had settings drawn at random",
    "tpe": "had settings from a tree-structured Parzen estimator",
}


def methods(data: TaskData) -> str:
    if not data.tested:
        return ""
    compared = f"We compared {listed(list(data.tested))} with a constant and with a model of set sizes alone"
    sentences = [*_search(data), *_training(data), *_testing(data)]
    return " ".join([_data(data), f"{compared}, by {data.metric}.", *sentences, _versions(data)])


def _data(data: TaskData) -> str:
    examples, (splits, sizes) = data.analysis.table.examples, data.entry.description[:2]
    count, units = len(examples.targets), int(examples.units.max()) + 1
    splits = splits.partition(";")[0]  # The rest is on inner cross-validation, which has a sentence of its own.
    how = f"by {data.entry.folds}-fold cross-validation" if data.entry.folds else "on one held-out set"
    groups = f" The tested examples form {units:,} groups, none of which was divided." if units < count else ""
    return f"The data were {splits}; {sizes}. We tested {how}.{groups}"


def _search(data: TaskData) -> list[str]:
    """An ensemble is left out, since it gets a new trial whenever its members change, and searches nothing."""
    record, results = data.record, data.analysis.table.results
    searches = {
        search: record.trials[search][: result.trials]
        for model, tested in data.tested.items()
        for search, result in zip(record.manifest.searches(tested.summary.pair), results[model], strict=True)
    }
    searches = {search: trials for search, trials in searches.items() if not trials[-1].members}
    counts = list(map(len, searches.values()))
    if max(counts, default=1) == 1:
        return ["Each model had one setting of its hyperparameters, so there was no search."]
    each = "each model and fold" if data.entry.folds else "each model"
    sentences = [f"Hyperparameters were searched in {_span(counts)} trials for {each}."]
    runs = [run for trials in searches.values() for run in trials]
    if all(run.origin for run in runs):
        origins = Counter(run.origin for run in runs)
        shares = [f"{origins[origin]:,} {words}" for origin, words in _ORIGINS.items() if origins[origin]]
        sentences.append(f"Of all {len(runs):,} trials, {listed(shares)}.")
    if any(run.outcome.state == "pruned" and len(run.outcome.curve) in record.manifest.budget.rungs for run in runs):
        sentences.append("Weak trials were stopped early by successive halving.")
    if limits := [result.minutes for result in map(record.search_result, searches) if result and result.minutes]:
        sentences.append(f"The search reached its time limit of {max(limits):g} minutes.")
    return sentences


def _training(data: TaskData) -> list[str]:
    budget, sentences = data.record.manifest.budget, []
    if any(data.record.manifest.models[model].has_epochs for model in data.tested):
        sentences.append(f"Networks trained for at most {budget.epochs} epochs, and kept their best on validation.")
        if data.entry.folds and not data.entry.inner_folds:  # This is format 1.
            sentences.append("Each winner was then retrained on the training and validation examples together.")
    if data.entry.inner_folds > 1:
        basis = f"the out-of-fold loss of an inner {data.entry.inner_folds}-fold cross-validation"
        return [*sentences, f"Settings and models were chosen by {basis}, on which predictions were also calibrated."]
    return [*sentences, "Settings and models were chosen on validation examples."]


def _testing(data: TaskData) -> list[str]:
    results, is_folded = data.analysis.table.results, data.entry.folds > 0
    seeds = [len(results[model][0].with_purpose("final")) for model in data.tested]
    sentences = [
        f"Test scores are means over {_span(seeds)} seeds." if max(seeds) > 1 else "Test scores come from one seed.",
        "The 95% intervals come from a cluster-robust variance of the per-example test predictions"
        + (", with that of the seeds added" if max(seeds) > 1 else "")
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


def _span(counts: list[int]) -> str:
    return f"{max(counts)}" if min(counts) == max(counts) else f"{min(counts)} to {max(counts)}"
