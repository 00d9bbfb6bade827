"""Scores on new labelled data, and what a study keeps of survival and of several targets."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from study import notebook
from study.outputs import updater
from tests.e2e.commands import run
from tests.e2e.reproduction import assert_reproduced
from tests.study.studies import analyse, train_study
from trainables.errors import InputError, InputWarning


def rows_of(seed, prefix):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"number": np.arange(1000) % 200, "u": rng.normal(size=1000), "v": rng.normal(size=1000)})
    means = rows.groupby("number").mean() * 5**0.5
    noisy = means + 0.7 * rng.normal(size=(200, 2))
    times = rng.exponential(np.exp(-means.u)).round(1)
    labels = pd.DataFrame({"y": np.where(noisy.u > 0.5, "yes", "no"), "z": (noisy.v > 0).where(rng.random(200) > 0.3)})
    labels = labels.assign(months=times.clip(max=2), died=times < 2, ward=[f"{prefix}w{i // 2}" for i in range(200)])
    rows = rows.join(labels, on="number").assign(kind=rng.choice(["tea", "jam"], 1000))
    return rows.assign(bag=prefix + rows.pop("number").astype(str))


OLD, NEW = rows_of(0, "a"), rows_of(1, "b")
TARGETS = {"one": {"target": "y"}, "several": {"target": ["y", "z"]}, "time": {"target": "months", "event": "died"}}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    home = tmp_path_factory.mktemp("evaluate")
    OLD.to_csv(home / "old.csv", index=False)
    common = {"task": "table", "path": home / "old.csv", "example": "bag", "group": "ward"}
    tasks = [
        common | options | {"name": name, "folds": 1 if name == "one" else 2, "ignore": ["y", "z", "months", "died"]}
        for name, options in TARGETS.items()
    ]
    space = {"hidden_size": [8], "batch_size": [16]}
    models = ["pooled_linear", "deepsets", "ensemble"]
    record = train_study(home / "out", tasks=tasks, models=models, trials=1, seeds=1, inner_folds=3, space=space).record
    updater.write_files(record, analyse(record), report=True)
    return record.root


def scores_of(study, rows, task="one"):
    return notebook.evaluate(study, rows, task=task).set_index("metric")


def test_every_score_of_the_study_follows_from_its_test_predictions(study):
    assert_reproduced(study)
    summary, each = pd.read_csv(study / "summary.csv"), pd.read_csv(study / "target_scores.csv")
    assert (summary.verdict == "learned").all()
    assert each.groupby("model").score.mean().to_dict() == pytest.approx(
        summary[summary.task == "several"].set_index("model").test_mean.to_dict()
    )
    assert "Each target" in (study / "report.html").read_text()


def test_on_the_studys_own_test_examples_it_gives_the_studys_score_and_interval(study):
    tested = pd.read_csv(study / "test_predictions.csv").query("task == 'one'").example
    row = pd.read_csv(study / "summary.csv").query("task == 'one' and recommended").iloc[0]
    found = scores_of(study, OLD[OLD.bag.isin(tested)])
    assert found.loc["auroc", ["score", "low", "high"]].tolist() == pytest.approx(
        [row.test_mean, row.test_low, row.test_high]
    )
    assert "40 of 40 examples hold data that was also in the study" in found.attrs["notes"][1]


def test_the_command_gives_scikit_learns_scores_of_the_predictions(study, tmp_path):
    NEW.assign(y=NEW.y.map({"yes": "TRUE", "no": "No"})).to_csv(tmp_path / "new.csv", index=False)
    result = run(tmp_path, "study.evaluate", study, "new.csv", "--task", "one", "--out", "scores.csv")
    assert result.returncode == 0, result.stderr
    assert "No example or group was in the study" in result.stdout and "None of the 5 inputs" in result.stdout
    found = pd.read_csv(tmp_path / "scores.csv")
    assert list(found) == ["model", "metric", "score", "low", "high", "examples"] and set(found.examples) == {200}
    said = notebook.load_model(study, "one").predict(NEW).set_index("bag")
    truth, shares = NEW.groupby("bag").y.first()[said.index], said.probability_yes
    assert found.set_index("metric").score.to_dict() == pytest.approx(
        {
            "auroc": metrics.roc_auc_score(truth, shares),
            "accuracy": metrics.accuracy_score(truth, said.prediction),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, said.prediction),
            "average_precision": metrics.average_precision_score(truth == "yes", shares),
            "log_loss": metrics.log_loss(truth, shares),
            "correlation": shares.corr(truth == "yes"),
        }
    )
    assert ((found.low < found.score) & (found.score < found.high)).all()


def test_several_targets_get_a_row_each_and_survival_its_index(study):
    found = scores_of(study, NEW, "several").loc["auroc"].set_index("target_name")
    said = notebook.load_model(study, "several").predict(NEW).set_index("bag")
    truth = NEW.groupby("bag").z.first().dropna().astype(bool)
    assert found.score["z"] == pytest.approx(metrics.roc_auc_score(truth, said.z_probability_True[truth.index]))
    assert found.score.iloc[0] == pytest.approx(found.score[["y", "z"]].mean()) and found.examples["z"] == len(truth)
    assert scores_of(study, NEW, "time").low["c_index"] > 0.6


@pytest.mark.parametrize(
    ("rows", "sentence"),
    [
        (
            pd.concat([NEW, OLD[OLD.bag == "a7"].assign(bag="renamed")]),
            "1 of 201 examples hold data .* such as renamed",
        ),
        (NEW.replace("b7", "A7"), "1 of 200 examples have other data, but the name of one in the study"),
        (NEW.replace("bw3", "aw3"), "2 of 200 examples belong to groups that were also in the study"),
        (NEW.assign(v=NEW.v + 1), '1 of 5 inputs have shifted .* "v" from'),
        (NEW.assign(kind="tea"), '2 of 5 inputs have shifted .* the share of "tea" in "kind"'),
        (NEW[NEW.y == "no"], "auroc has no meaning"),
    ],
)
def test_it_says_what_a_reader_of_the_scores_must_know(study, rows, sentence):
    assert pd.Series(scores_of(study, rows).attrs["notes"]).str.contains(sentence).sum() == 1


def test_a_target_that_cannot_be_scored_is_named(study):
    assert "The mean leaves out z" in scores_of(study, NEW.drop(columns="z"), "several").attrs["notes"][1]
    with pytest.raises(InputError, match="no two examples can be compared"):
        scores_of(study, NEW.assign(died=False), "time")


def test_examples_without_a_target_are_counted_and_an_unknown_class_is_refused(study):
    with pytest.warns(InputWarning, match="1 examples have no target"):
        assert set(scores_of(study, NEW.assign(y=NEW.y.where(NEW.bag != "b0"))).examples) == {199}
    with pytest.raises(InputError, match='"maybe" is none of the study\'s classes, which are no, yes'):
        scores_of(study, NEW.replace("yes", "maybe"))
    with pytest.raises(InputError, match='it has no column "y"'):
        scores_of(study, NEW.drop(columns="y"))


def test_numbered_records_are_no_overlap_and_an_absent_class_is_named(tmp_path):
    def records(path, seed, labels):
        rng = np.random.default_rng(seed)
        items = [[{"u": round(rng.normal(label), 3)} for _ in range(3)] for label in labels]
        pd.DataFrame({"y": [f"c{label}" for label in labels], "items": items}).to_json(path, orient="records")
        return path

    old, new = records(tmp_path / "old.json", 0, [0, 1, 2] * 30), records(tmp_path / "new.json", 1, [0, 1] * 20)
    task = {"task": "table", "name": "t", "path": old, "element": "items", "target": "y", "folds": 1}
    train_study(tmp_path / "out", tasks=[task], models=["pooled_linear"], trials=1, seeds=1)
    notes = " ".join(notebook.evaluate(tmp_path / "out", new).attrs["notes"])
    assert "No example was in the study." in notes and 'No example is of class "c2"' in notes
