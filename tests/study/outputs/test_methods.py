"""The paragraph of methods says what the study did, and nothing else."""

import pytest

from study.analysis.summary import Analysis
from study.outputs.html.methods import methods
from study.outputs.html.task_data import TaskData
from study.record.store import Record
from tests.study.studies import advance, drive, open_search
from trainables.learners.training import Outcome


def paragraph(root):
    return methods(TaskData(Analysis(Record(root), "t")))


@pytest.mark.parametrize(
    ("at_once", "search", "origins"),
    [
        (1, "adaptive", "2 began from default settings, 3 had settings drawn at random and 3 had settings from a tree"),
        (8, "adaptive", "2 began from default settings and 6 had settings drawn at random."),
        (1, "random", "8 had settings drawn at random."),
    ],
)
def test_the_parzen_estimator_is_named_only_for_the_trials_that_it_chose(tmp_path, at_once, search, origins):
    study = open_search(tmp_path, models=["hats"], trials=8, search=search)
    while not study.done:
        for run in filter(None, [study.next() for _ in range(at_once)]):
            while not run.finished:
                advance(study, run)
    assert f"in 8 trials for each model. Of all 8 trials, {origins}" in paragraph(tmp_path)


def test_an_ensembles_new_members_are_no_search_and_each_models_seeds_count(tmp_path):
    drive(open_search(tmp_path, models=["hats", "deepsets", "elman", "ensemble"], trials=1, seeds=1))
    record = drive(open_search(tmp_path, models=["hats", "deepsets", "ensemble"], trials=1, seeds=3)).record
    assert {search.model: len(trials) for search, trials in record.trials.items()}["ensemble"] == 2
    assert "there was no search" in paragraph(tmp_path) and "means over 1 to 3 seeds" in paragraph(tmp_path)


def test_a_time_limit_is_not_called_successive_halving(tmp_path):
    study = open_search(tmp_path, models=["hats"], trials=2, search="random", minutes=1e-9)
    first, second = study.next(), study.next()
    advance(study, first)
    study.report(second, Outcome(curve=first.outcome.curve[:3], val_score=0.5, metrics={"cost": 1}))
    drive(study)
    assert second.outcome.state == "pruned"
    assert "time limit of 1e-09 minutes" in paragraph(tmp_path) and "halving" not in paragraph(tmp_path)


def test_a_time_limit_that_a_later_launch_made_up_for_is_not_named(tmp_path):
    settings = {"models": ["hats", "pooled_linear"], "trials": 2, "search": "random"}
    settings["space"] = {"statistics": "blend", "penalty": "blend"}
    drive(open_search(tmp_path, minutes=1e-9, **settings))
    drive(open_search(tmp_path, **settings))
    assert "in 1 to 2 trials" in paragraph(tmp_path) and "time limit" not in paragraph(tmp_path)
