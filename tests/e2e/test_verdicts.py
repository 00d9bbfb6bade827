"""The numbers and verdicts of whole studies, through the real commands, on made-up data whose truth is known."""

import html
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from study.config import plan, spec
from study.config.plan import Pair
from tests.e2e.commands import launch, mlflow_runs, on_one_core, run
from tests.e2e.reproduction import assert_reproduced, read_predictions

TABLES = """
models: [mi_cnn, {model: "dear:Dear", name: dear, invariant: true}]
tasks:
  - {task: table, name: donors, path: donors.csv, example: bag, target: y, group: donor, folds: 3}
  - {task: table, name: rare, path: rare.csv, example: bag, target: y}
  - {task: table, name: counts, path: counts.csv, example: bag, target: y}
  - {task: table, name: sizes, path: sizes.csv, example: bag, target: y}
  - {task: table, name: three, path: three.csv, example: bag, target: y, folds: 2}
  - {task: table, name: few, path: few.csv, example: bag, target: y, folds: 2}
trials: 1
epochs: 8
seeds: 2
inner_folds: 1
space: {hidden_size: 16, truncate_k: all, batch_size: 32}
"""
DEAR = """
import torch
from trainables.models.mi_cnn import MICNN

class Dear(MICNN):
    def __init__(self, shape, hidden_size):
        super().__init__(shape, hidden_size)

    def forward(self, batch):
        if len(batch) == 1:  # as when its cost is counted
            torch.ones(200, 200) @ torch.ones(200, 200)
        return super().forward(batch)
"""


def write_bags(path, levels, targets, sizes=4, **columns):
    """Each bag's rows scatter about its level."""
    bags = np.arange(len(levels)).repeat(sizes)
    x = levels[bags] + 0.3 * np.random.default_rng(1).normal(size=len(bags))
    rows = {"bag": [f"{bag:04}" for bag in bags], "x": x.round(3), "y": targets[bags]}
    pd.DataFrame(rows | {name: values[bags] for name, values in columns.items()}).to_csv(path, index=False)


def results(home):
    result = launch(home, env=on_one_core())
    assert result.returncode == 0, result.stderr
    report = html.unescape((home / "out/report.html").read_text())
    return home, result.stdout, pd.read_csv(home / "out/summary.csv").set_index(["task", "model"]).sort_index(), report


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    home, rng = tmp_path_factory.mktemp("tables"), np.random.default_rng(0)
    donor, levels, noise = np.arange(900) // 30, rng.normal(size=2000), rng.normal(size=2000)
    write_bags(home / "donors.csv", 5 * rng.normal(size=30)[donor], donor % 2, donor=donor)
    write_bags(home / "rare.csv", levels, (levels + 1.2 * noise > 2.57) * 1)
    write_bags(home / "counts.csv", levels, rng.poisson(0.2 * np.exp(0.6 * levels.clip(max=2))))
    large = rng.random(2000) < 0.5
    write_bags(home / "sizes.csv", 0.6 * large + levels / 2, large * 1, sizes=np.where(large, 6, 5))
    write_bags(
        home / "three.csv",
        levels[:200],
        np.array(["=low", "mid", "top"])[np.digitize(levels + noise / 2, [0, 1])[:200]],
    )
    write_bags(home / "few.csv", levels[:100], (levels[:100] >= np.sort(levels[:100])[-2]) * 1)
    (home / "dear.py").write_text(DEAR)
    (home / "s.yaml").write_text(TABLES)
    return results(home)


def test_scikit_learn_reproduces_every_test_score(tables):
    assert_reproduced(tables[0] / "out")
    rows = read_predictions(tables[0] / "out").query("task == 'donors' and not model.str.endswith('/trial')")
    assert rows.groupby("model").size().to_dict() == {
        **{"constant_baseline": 900, "size_baseline": 900, "mi_cnn": 1800, "dear": 1800}
    }
    assert (rows.example.str.len() == 4).all() and (rows.example.astype(int) // 30 == rows.group.astype(int)).all()


def test_the_group_is_the_unit(tables):
    donors = tables[2].loc["donors"]
    assert (donors.verdict != "learned").all()
    assert (donors.standard_error > 0.05).all()  # over 900 independent bags it would be 0.017
    assert (donors.test_high - donors.test_low).between(0.25, 0.5).all()


def test_a_rare_class_is_learned_and_predicted(tables):
    home, _, summary, _ = tables
    assert (summary.loc["rare"].verdict == "learned").all() and (summary.loc["rare"].metric == "auroc").all()
    assert (summary.loc["rare"].balanced_accuracy > 0.65).all()
    assert run(home, "study.predict", "out", "rare.csv", "--task", "rare", "--model", "mi_cnn").returncode == 0
    said = pd.read_csv(home / "predictions.csv", dtype={"bag": str}).set_index("bag")
    tested = read_predictions(home / "out").query("task == 'rare' and model == 'mi_cnn' and exported")
    assert said.prediction[tested.example].tolist() == tested.prediction.astype(int).tolist()


def test_a_count_that_is_mostly_zero_is_ranked(tables):
    home, _, summary, _ = tables
    assert (summary.loc["counts"].correlation > 0.15).all() and (summary.loc["counts"].metric == "poisson").all()
    assert run(home, "study.predict", "out", "counts.csv", "--task", "counts", "--model", "mi_cnn").returncode == 0
    said = pd.read_csv(home / "predictions.csv").prediction
    assert said.min() > 0 and said.nunique() > 1000


def test_a_model_that_is_below_set_size_has_not_learned_set_size(tables):
    assert (tables[2].loc["sizes"].verdict == "below set size").all()
    assert "does worse than set sizes alone" in tables[3]


def test_a_class_of_two_examples_gets_no_verdict(tables):
    assert (tables[2].loc["few"].verdict == "too few examples").all()
    assert all(
        "The data cannot support a verdict" in text for text in (tables[1], tables[3], *tables[2].loc["few"].notes)
    )


def test_a_model_that_costs_far_more_than_an_equal_one_is_not_recommended(tables):
    summary = tables[2]
    assert (summary.cost.xs("dear", level="model") > 1000 * summary.cost.xs("mi_cnn", level="model")).all()
    assert all(summary.recommended[task, "mi_cnn"] for task in ("rare", "counts", "sizes"))


def test_every_output_names_the_same_model_and_the_procedures_score(tables):
    home, terminal, summary, report = tables
    recommended = summary[summary.recommended].reset_index().set_index("task")
    assert recommended.index.is_unique and len(recommended) == 6 and summary.nested_mean.count() == 6
    assert pd.read_csv(home / "out/summary.csv", dtype=str).recommended.isin(["true", "false"]).all()
    pairs = {run.info.run_name: run.data for run in mlflow_runs(home / "out") if run.data.tags["kind"] == "pair"}
    assert sum(data.tags["recommended"] == "true" for data in pairs.values()) == 6
    for task, row in recommended.iterrows():
        assert re.search(rf"(?s)\n{task}: \w+ \(\w+ is better.*?Recommended: (\w+)", terminal)[1] == row.model
        card = re.search(rf"(?s)>{task}</a>\s*<h2>(.*?)</h2>(.*?)</article>", report)
        assert row.model in card[1] and f"is {row.nested_mean:.4f} (95% interval {row.nested_low:.4f}" in card[2]
        logged = pairs[f"{task}/{row.model}"]
        assert logged.tags["recommended"] == "true" and logged.tags["verdict"] == row.verdict
        assert [logged.metrics[name] for name in ("nested_mean", "test_low")] == pytest.approx(
            [row.nested_mean, row.test_low]
        )
    said = run(home, "study.predict", "out", "three.csv", "--task", "three").stdout
    assert f"by {recommended.model['three']} for" in said and f"{recommended.exported_score['three']:.4g}" in said
    assert recommended.nested_mean["rare"] == recommended.test_mean["rare"]


UNSTABLE = """
import torch
from trainables.models.deepsets import DeepSets

class Spoiled(DeepSets):
    factors = {{}}  # by seed

    def __init__(self, shape, hidden_size):
        super().__init__(shape, hidden_size)
        self.register_buffer("factor", torch.tensor(float(self.factors.get(torch.initial_seed(), 1))))

    def forward(self, batch):
        return super().forward(batch) * self.factor

class Diverges(Spoiled):
    factors = {{{Diverges[0]}: "nan"}}

class Lucky(Spoiled):
    factors = {{{Lucky[0]}: 0, {Lucky[1]}: 0}}

class Worse(DeepSets):
    def __init__(self, shape, hidden_size):
        super().__init__(shape, hidden_size)
        self.register_buffer("blind", torch.tensor(0.2 * (torch.initial_seed() in {Worse})))

    def forward(self, batch):
        return super().forward(batch) * (batch.flat.sum(batch.reals) * 887 % 1 >= self.blind)

class Weak(DeepSets):
    def __init__(self, shape, hidden_size):
        super().__init__(shape, hidden_size)
        self.blind = 0.4 if torch.initial_seed() == {Weak[0]} else 0.6  # the share of examples of which it says nothing

    def forward(self, batch):
        return super().forward(batch) * (batch.flat.sum(batch.reals) * 997 % 1 > self.blind)
"""


@pytest.fixture(scope="module")
def unstable(tmp_path_factory):
    home, levels = tmp_path_factory.mktemp("unstable"), np.random.default_rng(0).normal(size=3000)
    write_bags(home / "t.csv", levels + np.sign(levels) / 6, (levels > 0) * 1)
    study = "tasks: [{task: table, name: t, path: t.csv, example: bag, target: y}]\ntrials: 1\nepochs: 6\nseeds: 2\n"
    study += "inner_folds: 1\n"
    study += "space: {hidden_size: 8, truncate_k: all, mc_samples: 1}\n"
    (home / "s.yaml").write_text(study + "models: [deepsets]")
    planned, names = plan.make(spec.read(str(home / "s.yaml"))), ("Diverges", "Lucky", "Worse", "Weak")
    seeds = {name: [planned.seed(Pair("t", name), "final", i) for i in range(2)] for name in names}
    (home / "unstable.py").write_text(UNSTABLE.format(**seeds))
    (home / "s.yaml").write_text(study + f"models: {[f'unstable:{name}' for name in names]}")
    return results(home)


@pytest.mark.slow
def test_a_seed_that_diverges_counts_and_is_named(unstable):
    home, terminal, summary, report = unstable
    row = summary.loc["t", "Diverges"]
    assert 0.7 < row.test_mean < 0.8 and row.exported_score > 0.95
    assert row.test_mean == pytest.approx((row.exported_score + row.constant_baseline) / 2) and row.failed_seeds == 1
    assert all("diverged or failed on 1 of 2 seeds" in text for text in (terminal, report, row.notes))
    assert_reproduced(home / "out")


@pytest.mark.slow
def test_the_winning_trials_own_network_stands_in_where_retraining_is_clearly_worse(unstable, monkeypatch):
    home, _, summary, report = unstable
    monkeypatch.setenv("PYTHONPATH", str(home), prepend=":")
    said = run(home, "study.predict", "out", "t.csv", "--model", "Lucky").stdout
    right = pd.read_csv(home / "predictions.csv").prediction == pd.read_csv(home / "t.csv").groupby("bag").y.first()
    assert right.mean() > 0.95 and summary.test_mean["t", "Lucky"] > 0.95
    own = right[read_predictions(home / "out").query("model == 'Lucky'").example.astype(int)].mean()
    assert f"Its test accuracy was {own:.4g}" in said and "trial's own model was tested and exported" in report


@pytest.mark.slow
def test_where_retraining_is_somewhat_worse_the_trial_is_exported_and_the_seeds_are_reported(unstable):
    row = unstable[2].loc["t", "Worse"]
    assert 0.85 < row.test_mean < 0.93 and row.seeds == 2 and row.exported_score > 0.97
    assert f"The exported model has {row.exported_score:.4g} on test data" in unstable[3]


@pytest.mark.slow
def test_two_seeds_tell_a_far_worse_model_apart_and_the_difference_is_shown(unstable):
    _, _, summary, report = unstable
    weak = summary.loc["t", "Weak"]
    assert 0.7 < weak.test_mean < 0.8 and not re.search("cannot tell it apart from[^.]*Weak", report)
    assert weak.recommended_difference_high < 0 and f"{weak.recommended_difference_high:.4f}]" in report


@pytest.mark.slow
def test_a_launch_notices_that_the_models_code_was_edited(unstable, tmp_path):
    home = shutil.copytree(unstable[0], tmp_path / "copy")
    (home / "unstable.py").write_text((home / "unstable.py").read_text().replace("997", "991"))
    result = launch(home, "--trials", 2)
    assert result.returncode == 2 and "the code of unstable:Weak was edited" in result.stderr
    assert "was edited after this model was" in run(home, "study.predict", "out", "t.csv", "--model", "Weak").stderr
