import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from search_spaces import PRESETS
from search_spaces.declaration import Range
from search_spaces.hyperparameters import EPOCH_ELEMENTS
from study import notebook
from study.config import plan, spec
from study.config.plan import Pair
from tests.study.studies import open_search
from trainables.errors import InputError

EXAMPLES = Path(__file__).parents[3] / "examples"
BASE = "models: [hats, deepsets]\ntasks: [{task: union_sum, m: 5, examples: 20}]\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return spec.read(str(tmp_path / "s.yaml"))

    return read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "trails: 3", 'unknown key "trails"; did you mean "trials"?'),
        (BASE.replace("hats", "HATS"), 'unknown model "HATS"; did you mean "hats"?'),
        (BASE.replace("union_sum", "unionsum"), 'unknown task "unionsum"; did you mean "union_sum"?'),
        (BASE.replace("examples", "exampls"), 'task union_sum: unknown option "exampls"; did you mean "examples"?'),
        (BASE.replace("m: 5", "m: 0"), "task union_sum: m must be between 1 and"),
        (BASE.replace("m: 5", "m: many"), "task union_sum: m: must be a valid integer"),
        (BASE.replace("deepsets", "hats"), 'two models are named "hats"'),
        (BASE + "folds: 5", '"folds" belongs inside a table task'),
        (BASE + "batch_size: 5", '"batch_size" belongs under space'),
        (BASE + "trials: 0", "trials: must be greater than or equal to 1, not 0"),
        (BASE + "trials: 3\ntrials: 4", 'line 4: cannot be read as YAML: found duplicate key "trials"'),
        (BASE + "space: {hidden: [8]}", 'space: unknown hyperparameter "hidden"; did you mean "hidden_size"?'),
        (BASE + "space: {hidden_size: {low: 9, high: 8}}", "space: hidden_size: low (9) is above high (8)"),
        (BASE + "space: {hidden_size: {low: 9}}", 'space: hidden_size: "high" is missing'),
        (BASE + "space: {hidden_size: [7.5]}", "hidden_size: must be a valid integer, not 7.5"),
        (BASE + "space: {learning_rate: {low: 0, high: 1, log: true}}", "learning_rate: must be greater than 0"),
        (BASE + "space: {mc_samples: []}", "mc_samples: the list of choices is empty"),
        ("models: [hats]\ntasks: [{task: table, path: no.csv, example: a, target: b}]", "task table: no file at"),
        ("models: [hats]\ntasks: [{task: table, path: s.yaml, example: a}]", '"target" is missing'),
        ("models: [hats]\ntasks: [union_sum, union_sum]", 'two tasks are named "union_sum"'),
        ("models: [hats]", '"tasks" must list at least one'),
        ("models: [hats\ntasks: []", "line 2: cannot be read as YAML"),
        (BASE + "space: " + "[" * 5000, "line 3: it is nested over 20 deep"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(50)), "nested over 20 deep"),
        (
            "a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)),
            "over 100,000 values",
        ),
        ("models: &all [hats, *all]", "with its aliases"),
        ("", 'expected lines of "key: value"'),
    ],
    ids=range(27),
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(InputError, match=f"s.yaml: .*{re.escape(message)}"):
        read(text)


def test_a_mistake_is_one_line_and_exit_code_2_before_any_heavy_import(tmp_path):
    (tmp_path / "s.yaml").write_text(BASE + "trails: 3")
    command = [sys.executable, "-X", "importtime", "-m", "study.launch", "s.yaml"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    said = [line for line in result.stderr.splitlines() if not line.startswith("import time")]
    assert (result.returncode, said) == (2, ['s.yaml: unknown key "trails"; did you mean "trials"?'])
    assert not re.search(r"\| +(ray|torch|optuna|mlflow)$", result.stderr, re.MULTILINE)
    assert [path.name for path in tmp_path.iterdir()] == ["s.yaml"]


def test_a_dry_run_shows_pairs_spaces_and_budget_and_writes_nothing(tmp_path):
    (tmp_path / "s.yaml").write_text(BASE)
    command = [sys.executable, "-m", "study.launch", "s.yaml", "--dry-run", "--trials", "7"]
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert re.search(r"union_sum +hats +8\.\.128 \(log\) +4, all +1, 5, 20", shown)
    assert "2 pairs x (7 trials + 3 final runs) = 20 trainings of at most 100 epochs" in shown
    assert [path.name for path in tmp_path.iterdir()] == ["s.yaml"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_as_people_type_and_save_it(read, encoding):
    text = BASE + "space:\n  learning_rate: {low: 1e-3, high: 1}\n  hidden_size:\xa016\npatience: null\n"
    found = read(text.replace("\n", "\r\n").encode(encoding))
    assert found.space == {"learning_rate": Range(0.001, 1.0), "hidden_size": [16]}
    assert found.budget.patience is None


@pytest.mark.parametrize("name", sorted(PRESETS.keys() - {"quick"}))
def test_a_preset_has_our_search_and_the_papers_settings(name):
    ours, paper = spec.read(name), spec.read(f"{name}:paper")
    assert ours.tasks.keys() == paper.tasks.keys() and ours.budget.seeds >= 3
    assert (paper.name, paper.source) == (f"{name}_paper", f"{name}:paper") and paper.budget != ours.budget
    assert [paper.space[key] for key in ("weight_decay", "dropout", "depth")] == [[0], [0], [1]]


def test_a_variant_replaces_keys_of_its_file(read, tmp_path):
    assert read(BASE + "trials: 9\nvariants: {short: {trials: 2}}").budget.trials == 9
    assert spec.read(f"{tmp_path}/s.yaml:short").budget.trials == 2
    with pytest.raises(InputError, match='unknown variant "shrt"; did you mean "short"'):
        spec.read(f"{tmp_path}/s.yaml:shrt")


def test_one_task_twice_is_told_apart_by_its_options(read):
    tasks = "[{task: union_sum, m: 5}, {task: union_sum, m: 10}, unique_count]"
    assert list(read(f"models: [hats]\ntasks: {tasks}").tasks) == ["union_sum_m_5", "union_sum_m_10", "unique_count"]


def test_choices_that_cannot_change_the_output_are_not_searched(read):
    spaces = plan.make(read(BASE + "space: {truncate_k: [5, 64]}")).spaces
    assert [(space["truncate_k"], space["mc_samples"]) for space in spaces.values()] == [
        (["all"], [1, 5, 20]),
        (["all"], [1]),
    ]


@pytest.mark.parametrize(
    "source", ["quick", *map(str, sorted(set(EXAMPLES.glob("*.yaml")) - {EXAMPLES / "lung.yaml"}))]
)
def test_examples_are_valid(source, request, tmp_path):
    """tests/e2e/test_manual.py runs lung.yaml, with the commands that make its labels."""
    if source not in PRESETS and "own_code" not in source:
        request.getfixturevalue("study_data")
        source = shutil.copy(source, tmp_path)
        for script in EXAMPLES.glob(f"{Path(source).stem}.py"):  # it writes the study's files
            runpy.run_path(shutil.copy(script, tmp_path))
    assert len(plan.make(spec.read(source)).spaces) >= 3


OWN = """
import torch
class Net(torch.nn.Module):
    def __init__(self, shape, hidden_size, depth, cost=1, weight_decay=0): ...
    @staticmethod
    def refuses(sets):
        return "too nested" if sets.max_members > 1 else None
class Bags(torch.nn.Module):
    def __init__(self, features, classes, width=8): ...
class Odd(torch.nn.Module):
    def __init__(self, features, hidden_size=8, classes=1): ...
"""


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("{model: nowhere:Net}", "cannot import it: ModuleNotFoundError"),
        ("{model: mine:torch}", "must be a subclass of torch.nn.Module"),
        ("{model: mine:Net}", 'space needs "depth"'),
        ("{model: mine:Net, space: {dept: [1]}}", 'did you mean "depth"'),
        ("{model: mine:Net, space: {depth: 1, cost: 2}}", '"cost" is the name of a result'),
        ("{model: hats, space: {cell: rnn}}", "cell: must be 'lstm' or 'gru'"),
        ("{model: hats, space: {dropout: 1}}", "dropout: must be less than 1"),
        ("{model: hats, space: {depth: [0]}}", "depth: must be greater than or equal to 1"),
        ("{model: williams_zipser, space: {depth: 2}}", 'unknown hyperparameter "depth"'),
        ("{model: mine:Bags}", "if it takes a padded tensor and a mask, set padded: true"),
        ("{model: mine:Bags, padded: true, arguments: {widht: 3}}", 'did you mean "width"'),
        ("{model: mine:Bags, padded: true, arguments: {features: $features}}", 'space needs "classes"'),
        ("{model: mine:Bags, padded: true, arguments: [3]}", "arguments must be lines"),
        ("{model: mine:Odd, padded: true}", 'its second argument, "hidden_size", does not look like the number'),
        ("{model: sklearn.ensemble:ExtraTreesRegressor, space: {max_features: [1, 1.0]}}", "cannot be told apart"),
        ("{model: sklearn.svm:SVC, space: {c: 1}}", 'unknown hyperparameter "c"'),
        ("{model: sklearn.svm:SVC, arguments: {colour: 1}}", "cannot build it with its arguments"),
        ("{model: sklearn.svm:SVC, space: {C: [[1, 2]]}}", "give it under arguments"),
    ],
)
def test_a_mistake_in_a_models_entry_is_named(read, tmp_path, model, message):
    (tmp_path / "mine.py").write_text(OWN)
    with pytest.raises(InputError, match=re.escape(message)):
        read(BASE.replace("hats", model))


def test_an_argument_of_ones_own_network_is_not_also_applied_in_training(read, tmp_path):
    (tmp_path / "mine.py").write_text(OWN)
    entries = ["{model: mine:Net, space: {depth: 1, weight_decay: 3}}", "{model: mine:Net, space: {depth: 1}}"]
    own, ours = (read(BASE.replace("hats", entry)).models["Net"].split({"weight_decay": 3}) for entry in entries)
    assert (own, ours) == (({}, {"weight_decay": 3}), ({"weight_decay": 3}, {}))


def test_an_estimator_skips_the_other_kind_of_target_and_repeats_no_trial(tmp_path):
    models = ["sklearn.svm:SVC", {"model": "sklearn.linear_model:Ridge", "space": {"alpha": [1, 2, 3]}}]
    search = open_search(tmp_path, models=models, trials=9)
    assert search.plan.skipped == {Pair("t", "SVC"): "this target needs a regressor, and it is a classifier"}
    assert sorted(run.params["alpha"] for run in iter(search.next, None)) == [1, 2, 3]


def test_an_impossible_pair_is_skipped_with_its_reason(read, tmp_path):
    (tmp_path / "mine.py").write_text(OWN)
    made = plan.make(read("models: [{model: mine:Net, space: {depth: [1, 2]}}]\ntasks: [union_sum, max]"))
    assert made.skipped == {Pair("union_sum", "Net"): "too nested"}
    assert made.spaces[Pair("max", "Net")]["depth"] == [1, 2]


def test_whole_sets_are_always_searched_first_and_sampled_in_training_where_that_is_dear(tmp_path):
    def first_trial(examples, **settings):
        sizes, path = np.full(examples, 3000), tmp_path / f"{examples}.parquet"
        rows = {"e": np.arange(examples).repeat(sizes), "x": np.arange(sizes.sum()) % 7 / 2}
        pd.DataFrame(rows | {"y": rows["e"] % 2}).to_parquet(path)
        task = {"task": "table", "path": path, "example": "e", "target": "y", "folds": 1}
        return open_search(tmp_path / f"{examples}{len(settings)}", tasks=[task], **settings).next().params

    small, large = first_trial(50), first_trial(1200)
    assert (small["truncate_k"], large["truncate_k"]) == ("all", "all")
    assert "train_k" not in small and large["train_k"] == EPOCH_ELEMENTS // 720
    assert "train_k" not in first_trial(1200, space={"truncate_k": "all"})


def test_a_mistake_in_settings_from_python_is_an_input_error(tmp_path):
    with pytest.raises(notebook.InputError, match="trials: must be greater"):
        notebook.run({"models": ["hats"], "tasks": ["sum"], "trials": 0}, tmp_path)


def test_symmetric_searches_only_what_can_matter_on_the_data(tmp_path):
    tasks = [{"task": name, "examples": 10} for name in ("sum", "union_sum")]
    plain, nested = plan.make(spec.parse({"models": ["symmetric"], "tasks": tasks}, "s", tmp_path)).spaces.values()
    assert plain["deviation"] == ["none", "both"] and "repeats" not in plain
    assert nested["deviation"] == ["none", "members", "both"] and nested["repeats"] == [False, True]
