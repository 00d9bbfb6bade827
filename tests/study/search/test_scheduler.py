"""The search over a real Optuna record, with made-up outcomes in place of training."""

import csv
import random
from dataclasses import replace

import numpy as np
import optuna
import pytest

from study.analysis.summary import analyse
from study.config import plan, spec
from study.config.plan import Pair
from study.config.spec import Budget
from study.outputs import result_tables
from study.record import folder
from study.record.runs import Run
from study.record.store import Record
from study.search import clock
from study.search.pruning import Pruner
from study.search.recipes import recipe
from study.search.scheduler import ATTEMPTS, Scheduler
from study.search.selection import last_sound_epoch, winner
from tests.study.studies import advance, drive, open_search, summaries, summary_of
from trainables.learners.training import Outcome

PAIR = Pair("t", "hats")


@pytest.mark.parametrize("seed", range(4))
def test_however_often_it_is_cut_off_a_study_ends_with_the_trials_asked_for(tmp_path, seed):
    rng, seen, search = random.Random(seed), {}, open_search(tmp_path)
    while not search.done:
        drive(search, rng, events=rng.randrange(1, 12))
        for run in search.record.runs():
            assert seen.setdefault(run.name, (run.params, run.seed)) == (run.params, run.seed)
        search = open_search(tmp_path)
    for pair, trials in search.record.trials.items():
        stored = optuna.load_study(study_name=str(pair), storage=folder.sqlite_url(tmp_path / "optuna.db")).trials
        assert [(t.number, t.state.name.lower()) for t in stored] == [(i, trials[i].outcome.state) for i in range(5)]
        assert sorted(run.repeat for run in search.record.retrainings[pair]) == [0, 1]
    assert len({seed for _, seed in seen.values()}) == len(seen) == 2 * (5 + 2)


def test_a_longer_search_keeps_its_trials_and_tests_only_a_new_winner(tmp_path):
    short = drive(open_search(tmp_path, trials=1))
    long = drive(open_search(tmp_path, trials=70))
    assert long.record.trials[PAIR][0] == short.record.trials[PAIR][0]
    assert [run.trial for run in long.record.retrainings[PAIR]] == [0, 0, *[long.record.winner(PAIR).trial] * 2]
    assert open_search(tmp_path, trials=2).done

    sizes = [run.params["hidden_size"] for run in long.record.trials[PAIR]]
    assert sum(40 < size < 100 for size in sizes[25:]) >= 30  # chance would put 15 there
    for run in long.record.trials[Pair("t", "deepsets")]:
        assert ("mc_samples" in run.params) == (run.params["truncate_k"] != "all")


def test_a_random_search_stops_no_trial_and_learns_from_none(tmp_path):
    trials = drive(open_search(tmp_path, trials=50, models=["hats"], search="random")).record.trials[PAIR]
    assert {run.outcome.state for run in trials} == {"complete"}
    assert 5 <= sum(40 < run.params["hidden_size"] < 100 for run in trials) <= 25


def test_a_run_whose_process_keeps_dying_fails_and_never_wins(tmp_path):
    search = open_search(tmp_path, trials=1, models=["hats"])
    for _ in range(ATTEMPTS):
        assert not search.done
        search.report_death(search.next(), "it crashed")
    assert search.done and summary_of(search.record, PAIR).verdict == "failed"
    assert "died" in open_search(tmp_path, trials=1, models=["hats"]).record.trials[PAIR][0].outcome.error


def test_a_checkpoint_is_kept_until_its_run_ends(tmp_path):
    search = open_search(tmp_path, trials=1, models=["hats"])
    advance(search, search.next())
    resumed = open_search(tmp_path, trials=1, models=["hats"])
    assert "predictions" in resumed.record.checkpoint(resumed.next())
    drive(resumed)
    assert not list((tmp_path / "checkpoints").iterdir())


def test_a_time_budget_ends_the_search_with_a_tested_winner_and_a_larger_one_goes_on(tmp_path):
    """Three trials begin before the first reports that it has trained."""
    record = drive(open_search(tmp_path, minutes=1e-9)).record
    assert [len(runs) for runs in (*record.trials.values(), *record.retrainings.values())] == [2, 1, 2, 2]
    assert len(summaries(record)) == 2 and open_search(tmp_path, minutes=1e-9).done
    assert [len(runs) for runs in drive(open_search(tmp_path)).record.trials.values()] == [5, 5]


def grouped(folder, **options):
    rows = "".join(
        f"{i},{i * 7 % 11}.5,{i % 2},g{i % 30},{('train', 'train', 'train', 'val', 'test')[i % 5]}\n" for i in range(90)
    )
    (folder / "t.csv").write_text("e,x,y,g,role\n" + rows)
    return {
        "task": "table",
        "name": "t",
        "path": folder / "t.csv",
        "example": "e",
        "target": "y",
        "group": "g",
        **options,
    }


def test_all_runs_of_a_fold_are_cross_validated_over_the_same_whole_groups_that_it_does_not_test(tmp_path):
    search = drive(open_search(tmp_path / "out", tasks=[grouped(tmp_path, folds=3)], trials=2))
    data = search.plan.datasets["t"]
    for number, fold in enumerate(data.folds):
        runs = [run for run in search.record.runs() if run.pair.fold == number]
        (parts,) = {recipe(search.plan, search.record, run).parts for run in runs}
        groups = data.groups[np.concatenate([fold.train, fold.validation])]
        assert len(runs) == 8 and set(parts) == set(range(5)) and len(set(zip(groups, parts, strict=True))) == 20
    winner = search.record.winner(PAIR._replace(fold=0))
    assert [run.seed == winner.seed for run in search.record.winner_runs(winner.pair)] == [True, False]


def test_validation_examples_that_the_user_names_are_never_trained_on(tmp_path):
    search = open_search(tmp_path / "out", tasks=[grouped(tmp_path, split="role")])
    parts = recipe(search.plan, search.record, search.next()).parts
    assert min(parts[:54]) == 0 and parts[54:] == (-1,) * 18


def test_format_1_refits_for_as_long_as_validation_held():
    curve = [{"val_accuracy": score} for score in (0.5, 0.9, 0.7, 0.86, 0.8)]
    run = replace(trial(0), outcome=Outcome(curve=curve, metrics={"standard_error": 0.05}))
    assert last_sound_epoch(run, "accuracy") == 4


@pytest.mark.parametrize(("loss", "expected"), [(0.39, 0), (0.37, 1)])
def test_under_inner_cross_validation_the_first_trial_stands_unless_its_loss_is_beaten_by_a_margin(loss, expected):
    trials = [scored(0, 0.8), scored(1, 0.7), scored(2, 0.9)]
    for run, value in zip(trials, (0.4, loss, 0.5), strict=True):
        run.outcome.selection_loss, run.outcome.loss_error = value, 0.04
    assert winner(trials, "accuracy").trial == expected


def test_models_are_ranked_by_their_retrained_networks_and_not_by_a_lucky_trial(tmp_path):
    search = open_search(tmp_path, trials=1, space={"hidden_size": 8})
    luck = {"hats": (0.90, 0.80), "deepsets": (0.86, 0.86)}  # on validation: the trial, and the retrained networks
    while run := search.next():
        score = luck[run.pair.model][not run.is_trial]
        metrics = {"cost": 1, "standard_error": 0.04, "examples": 10}
        outcome = Outcome("complete", [{"val_loss": 1, "val_accuracy": score}], score, metrics, val_error=0.04)
        outcome.kept_score = outcome.selection_score = score
        search.report(run, outcome, {"predictions": np.zeros((10, 1))})
    assert [(row.pair.model, row.recommended) for row in summaries(search.record)] == [
        ("deepsets", True),
        ("hats", False),
    ]


def test_a_name_that_looks_like_a_formula_stays_text_and_no_number_is_made_up(tmp_path):
    record = drive(open_search(tmp_path, name='=SUM(1,"2")')).record
    result_tables.write(record, analyse(record))
    with (tmp_path / "summary.csv").open() as file:
        assert {(row["task"], row["correlation"]) for row in csv.DictReader(file)} == {('\'=SUM(1,"2")', "")}


def trial(number, score=None, state="complete", losses=(), **metrics):
    return Run(PAIR, number, {}, 0, outcome=Outcome(state, [{"val_loss": loss} for loss in losses], score, metrics))


def scored(number, score, state="complete", loss=1.0, **metrics):
    curve = [{"val_loss": loss, "val_accuracy": score, "val_mae": score}]
    return Run(PAIR, number, {}, 0, outcome=Outcome(state, curve, score, metrics))


@pytest.mark.parametrize(
    ("metric", "scores"), [("accuracy", (0.9, 0.898, 0.89, 0.99)), ("mae", (0.5, 0.502, 0.51, 0.1))]
)
def test_a_cheaper_trial_wins_where_it_is_shown_to_give_up_next_to_nothing(metric, scores):
    sure = {"standard_error": 0.003, "examples": 10_000}
    trials = [
        *(scored(i, scores[i], cost=cost, **sure) for i, cost in enumerate([100, 10, 1])),
        scored(3, scores[3], "pruned", cost=1),
        trial(4, None, "diverged", cost=1),
    ]
    assert [getattr(winner(trials[start:], metric), "trial", None) for start in (0, 3, 4)] == [1, 3, None]


@pytest.mark.parametrize(("best", "cheap", "error"), [(15 / 16, 14 / 16, 0.07), (14 / 16, 14 / 16, 0.08), (1, 1, 0)])
def test_that_sixteen_examples_show_no_difference_is_no_tie(best, cheap, error):
    few = {"standard_error": error, "examples": 16}
    trials = [scored(0, cheap, loss=0.5, cost=4, **few), scored(1, best, loss=0.2, cost=1000, **few)]
    assert winner(trials, "accuracy").trial == 1


def test_the_best_third_goes_on_from_a_rung_also_after_a_resume():
    assert [Budget(epochs=epochs).rungs for epochs in (8, 9, 100)] == [[], [3], [11, 33]]
    trials = [trial(i, losses=[9, loss, 9]) for i, loss in enumerate([5, 6, 4, 4.5, 7, 4.7])]
    pruner, expected = Pruner([3], []), [False, True, False, False, True, True]
    assert [pruner.stops(run) for run in trials] == expected
    assert [Pruner([3], trials[:i]).stops(run) for i, run in enumerate(trials)] == expected


def test_time_in_which_nothing_trains_does_not_count(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(clock.time, "monotonic", lambda: now[0])
    search = open_search(tmp_path, minutes=1, search="random")
    runs = search.next(), search.next()
    for run, moment, seconds, left in [(0, 600, 10, 49), (1, 602, 12, 47), (0, 630, 40, 19), (1, 5000, 15, 15)]:
        now[0] = moment  # The nodes take ten minutes to start, and are later lost for an hour.
        search.report(runs[run], Outcome(seconds=seconds))
        assert search.clock.seconds_left == left


@pytest.mark.parametrize(("given", "trials"), [({}, 1), ({"trials": 4}, 4)])
def test_a_search_ends_once_its_task_is_solved_unless_the_trials_are_given(tmp_path, given, trials):
    task = {"task": "union_sum", "examples": 1000}
    content = {"models": ["hats"], "tasks": [task], "seeds": 1, "space": {"hidden_size": 64}} | given
    with folder.claim(tmp_path, plan.make(spec.parse(content, "s", tmp_path))) as claimed:
        search = Scheduler(claimed, Record(tmp_path, claimed))
        while run := search.next():
            while not run.finished:
                advance(search, run)
        assert search.done and [len(runs) for runs in search.record.trials.values()] == [trials]
        assert Scheduler(claimed, Record(tmp_path, claimed)).done


@pytest.mark.parametrize(("with_node", "deaths"), [(False, 3), (True, 10)])
def test_a_run_outlives_more_lost_nodes_than_crashes(tmp_path, with_node, deaths):
    search, runs = open_search(tmp_path), []
    for _ in range(deaths):
        runs.append(search.next())
        search.report_death(runs[-1], "a cause", with_node)
    assert all(run is runs[0] for run in runs) and f"died {deaths} times" in runs[0].outcome.error
