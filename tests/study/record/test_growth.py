"""An edited study file adds to a study, and takes nothing away. Outcomes are made up; the record is real."""

import random
from dataclasses import asdict

import pandas as pd
import pytest

from study import notebook
from study.config import plan, spec
from study.config.plan import Pair
from study.outputs import export
from study.outputs.html import page
from study.record import folder
from tests.helpers import slow_except
from tests.study.studies import advance, drive, open_search, summaries
from trainables.errors import InputError

TASK = {"task": "union_sum", "name": "t", "examples": 10}
GROWN = {
    "models": ["hats", "deepsets", "mi_cnn"],
    "tasks": [{"task": "unique_count", "examples": 10}, TASK],
    "seeds": 3,
}


def runs_of(search):
    return {run.name: asdict(run) for run in search.record.runs() if run.finished}


def summary(root):
    return notebook.results(root).summary.set_index(["task", "model"])


def folded(home):
    (home / "t.csv").write_text("e,x,y\n" + "".join(f"{i},{i * 7 % 11}.5,{i % 2}\n" for i in range(30)))
    return {"task": "table", "name": "t", "path": home / "t.csv", "example": "e", "target": "y", "folds": 2}


def test_a_study_gains_a_model_a_task_and_a_seed_and_trains_nothing_twice(tmp_path):
    before = runs_of(drive(open_search(tmp_path, trials=2)))
    search, started = open_search(tmp_path, trials=2, **GROWN), []
    while run := search.next():
        started.append(run.name)
        while not run.finished:
            advance(search, run)
    after = runs_of(open_search(tmp_path, trials=2, **GROWN))
    assert before.items() <= after.items() and sorted(started) == sorted(after.keys() - before.keys())
    assert len(started) == 4 * (2 + 3) + 2 and summary(tmp_path).seeds.tolist() == [3] * 6


@pytest.mark.parametrize("folds", slow_except([False, True], False))
def test_cut_off_at_any_moment_it_shows_each_pairs_old_result_or_its_new_one(tmp_path, folds):
    task, root, rng = folded(tmp_path) if folds else TASK, tmp_path / "out", random.Random(0)
    drive(open_search(root, trials=1, tasks=[task]))
    grown, own = {**GROWN, "tasks": [task], "trials": 3}, ["test_mean", "val_score", "trial", "seeds", "cost"]
    first, seen = summary(root), []
    while not (search := open_search(root, **grown)).done:
        seen.append(summary(root))
        drive(search, rng, events=rng.randrange(3, 9))
    last = summary(root)
    results = first.columns.drop("notes")
    pd.testing.assert_frame_equal(seen[0][results], first[results])
    assert seen[0].notes.str.startswith("The recommendation may change, since these are not finished: mi_cnn.").all()
    for table in seen:
        assert set(first.index) <= set(table.index) and table.recommended.sum() == 1
        for pair, row in table.iterrows():
            assert any(pair in end.index and row[own].equals(end.loc[pair][own]) for end in (first, last))
    assert last.seeds.tolist() == [3] * 3


def test_a_prediction_never_takes_a_model_that_a_newer_result_has_replaced(tmp_path):
    def exported_run():
        return export.export_file.read_header(export.find(tmp_path, model="hats")).runs

    drive(open_search(tmp_path, trials=1))
    old = exported_run()
    search = drive(open_search(tmp_path, trials=12), events=15)
    assert exported_run() == old
    drive(search)  # Nothing exports here, as if the launch had been killed at its last result.
    assert exported_run() == [f"t/hats trial {search.record.winner(Pair('t', 'hats')).trial} final 0"] != old


def test_a_model_that_is_taken_out_keeps_its_results_and_can_come_back(tmp_path):
    before = runs_of(drive(open_search(tmp_path, trials=2)))
    search = drive(open_search(tmp_path, trials=3, seeds=3, models=["deepsets"]))
    assert {name for name in runs_of(search) if "hats" in name} == {name for name in before if "hats" in name}
    assert summary(tmp_path).seeds["t"].to_dict() == {"hats": 2, "deepsets": 3}
    drive(open_search(tmp_path, trials=1, seeds=1))
    assert [(row.trials, row.numbers["seeds"]) for row in summaries(open_search(tmp_path).record)] == [(3, 3)] * 2


@pytest.mark.parametrize("folds", [False, True])
def test_an_ensemble_waits_for_its_members_and_is_made_again_only_when_they_change(tmp_path, folds):
    def grown(models, **settings):
        task, rng = folded(tmp_path) if folds else TASK, random.Random(0)
        while not (search := open_search(tmp_path / "out", models=models, tasks=[task], **settings)).done:
            drive(search, rng, events=11)
        return [run.members for run in search.record.trials[Pair("t", "ensemble", 0 if folds else None)]]

    (first,) = grown(["ensemble", "hats", "deepsets"], trials=1)
    assert list(first) == ["hats", "deepsets"] and [name[-7:] for name in first["hats"]] == ["final 0", "final 1"]
    assert grown(["ensemble", "hats", "deepsets"], trials=1) == [first]
    assert grown(["ensemble", "hats", "deepsets", "mi_cnn"], trials=1)[1].keys() == {"hats", "deepsets", "mi_cnn"}
    assert len(summary(tmp_path / "out")) == 4


def test_what_has_only_changed_its_name_is_not_trained_again(tmp_path):
    first = {"task": "union_sum", "m": 3, "examples": 10}
    drive(open_search(tmp_path, trials=1, models=["hats"], tasks=[first]))
    models, tasks = [{"model": "hats", "name": "ours"}], [{**first, "m": 4}, first]
    search = open_search(tmp_path, trials=1, models=models, tasks=tasks)
    assert search.plan.renamed == {"union_sum_m_3_examples_10": "union_sum", "ours": "hats"}
    assert list(search.open) == [Pair("union_sum_m_4_examples_10", "hats")]


def test_values_that_change_no_old_search_may_be_added(tmp_path):
    drive(open_search(tmp_path, trials=1, models=["deepsets"]))
    search = open_search(tmp_path, trials=1, space={"cell": "gru", "depth": 1})
    assert list(search.open) == [Pair("t", "hats")] and search.next().params["cell"] == "gru"


def test_a_whole_number_in_place_of_a_fraction_is_another_model(tmp_path):
    def trees(share):
        return [{"model": "sklearn.ensemble:ExtraTreesRegressor", "arguments": {"max_features": share}}]

    open_search(tmp_path, models=trees(1))
    with pytest.raises(InputError, match="arguments was"):
        open_search(tmp_path, models=trees(1.0))


def test_a_model_that_is_taken_out_before_it_finished_is_not_waited_for(tmp_path):
    open_search(tmp_path, trials=1).next()
    page.write(drive(open_search(tmp_path, trials=1, models=["deepsets"])).record)
    assert "taken out" in (tmp_path / "table.md").read_text()
    assert "Not finished" not in (tmp_path / "report.html").read_text()


def test_a_study_that_chose_its_own_models_and_budget_takes_a_list_of_models_later(tmp_path):
    settings = {"tasks": [folded(tmp_path)]}
    with folder.claim(tmp_path / "out", plan.make(spec.parse(settings, "s", tmp_path))) as first:
        assert (first.spec.budget.trials, first.spec.budget.epochs) == (1, 15) and "hats" not in first.spec.models
    listed = spec.parse(settings | {"models": [*first.spec.models, "hats"]}, "s", tmp_path)
    assert folder.check(tmp_path / "out", plan.make(listed)).spec.budget.epochs == 15
