"""The search over a real Optuna record, with made-up outcomes in place of training."""

import csv
import math
import random
from dataclasses import replace

import optuna
import pytest

from study import folder, plan, spec, tables
from study.compute.connection import capacity
from study.plan import Pair
from study.pruning import Ladder, rungs
from study.record import Record
from study.runs import Run, winner
from study.search import ATTEMPTS, Search
from study.summary import summarise
from trainables.results import Outcome

PAIR = Pair("t", "hats")
BASELINES = {"constant_baseline": 0.3, "size_baseline": 0.5}


def open_search(root, name="t", **settings):
    content = {"models": ["hats", "deepsets"], "tasks": [{"task": "union_sum", "name": name, "examples": 10}]}
    wanted = spec.parse(content | {"trials": 5, "epochs": 9, "seeds": 2} | settings, "s", root)
    return Search(Record(root, plan.make(wanted)), lambda task: BASELINES)


def advance(search, run):
    """Report a run at its next stop. The nearer its hidden size is to 64, the better it does."""
    loss = abs(math.log(run.params["hidden_size"] / 64)) / 3
    epochs = next((stop for stop in search.stops(run) if stop > len(run.outcome.curve)), search.budget.epochs)
    metrics = {"cost": run.params["hidden_size"], "accuracy": 1 - loss, "standard_error": 0.0}
    state = "complete" if epochs == search.budget.epochs else "running"
    search.report(run, Outcome(state, [{"val_loss": loss}] * epochs, 1 - loss, metrics))


def drive(search, rng=None, events=10**6):
    rng = rng or random.Random(0)
    for _ in range(events):
        if search.done:
            break
        if len(search.active) == 3 or not search.next():
            advance(search, rng.choice(list(search.active.values())))
    return search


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
        assert sorted(run.repeat for run in search.record.finals[pair]) == [0, 1]
    assert len({seed for _, seed in seen.values()}) == len(seen) == 2 * (5 + 2)


def test_a_longer_search_keeps_its_trials_and_tests_only_a_new_winner(tmp_path):
    short = drive(open_search(tmp_path, trials=1))
    long = drive(open_search(tmp_path, trials=70))
    assert long.record.trials[PAIR][0] == short.record.trials[PAIR][0]
    assert [run.trial for run in long.record.finals[PAIR]] == [0, 0, *[long.winners[PAIR].trial] * 2]
    assert open_search(tmp_path, trials=2).done

    sizes = [run.params["hidden_size"] for run in long.record.trials[PAIR]]
    assert sum(40 < size < 100 for size in sizes[25:]) >= 30  # chance would put 15 there
    for run in long.record.trials[Pair("t", "deepsets")]:
        assert ("mc_samples" in run.params) == (run.params["truncate_k"] != "all")


def test_a_run_whose_process_keeps_dying_fails_and_never_wins(tmp_path):
    search = open_search(tmp_path, trials=1, models=["hats"])
    for _ in range(ATTEMPTS):
        assert not search.done
        search.lost(search.next())
    assert search.done and search.summary(PAIR).verdict == "failed"
    assert "died" in open_search(tmp_path, trials=1, models=["hats"]).record.trials[PAIR][0].outcome.error


def test_a_name_that_looks_like_a_formula_stays_text_and_no_number_is_made_up(tmp_path):
    tables.write(drive(open_search(tmp_path, name='=SUM(1,"2")')))
    with (tmp_path / "summary.csv").open() as file:
        assert {(row["task"], row["correlation"]) for row in csv.DictReader(file)} == {('\'=SUM(1,"2")', "")}


def trial(number, score=None, state="complete", losses=(), **metrics):
    return Run(PAIR, number, {}, 0, outcome=Outcome(state, [{"val_loss": loss} for loss in losses], score, metrics))


@pytest.mark.parametrize(("metric", "sign"), [("accuracy", 1), ("mae", -1)])
def test_the_cheapest_trial_within_a_standard_error_of_the_best_wins(metric, sign):
    trials = [
        trial(0, sign * 0.90, cost=100, standard_error=0.02),
        trial(1, sign * 0.885, cost=10, standard_error=0.02),
        trial(2, sign * 0.87, cost=1, standard_error=0.05),
        trial(3, sign * 0.99, "pruned", cost=1),
        trial(4, None, "diverged", cost=1),
    ]
    assert [getattr(winner(trials[start:], metric), "trial", None) for start in (0, 3, 4)] == [1, 3, None]


def test_the_best_third_goes_on_from_a_rung_also_after_a_resume():
    assert [rungs(epochs) for epochs in (8, 9, 100)] == [[], [3], [3, 11, 33]]
    trials = [trial(i, losses=[9, loss, 9]) for i, loss in enumerate([5, 6, 4, 4.5, 7, 4.7])]
    ladder, expected = Ladder(9, []), [False, True, False, False, True, True]
    assert [ladder.stops(run) for run in trials] == expected
    assert [Ladder(9, trials[:i]).stops(run) for i, run in enumerate(trials)] == expected


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ([0.4, 0.4], "learned nothing"),
        ([0.5, 0.5], "learned nothing"),
        ([0.5, 0.54], "within noise"),
        ([0.6, 0.62], "learned"),
    ],
)
def test_a_model_has_learned_only_if_it_clearly_beats_both_baselines(scores, verdict):
    finals = [replace(trial(0, accuracy=score, standard_error=0.02), repeat=i) for i, score in enumerate(scores)]
    summary = summarise(PAIR, "accuracy", 1, trial(0, 0.9), finals, BASELINES)
    assert (summary.verdict, summary.numbers["test_mean"]) == (verdict, pytest.approx(sum(scores) / 2))


def test_trials_share_gpus_and_ask_for_none_where_there_is_none():
    assert capacity({"CPU": 16, "GPU": 2}, 0.25).slots == 8
    assert capacity({"CPU": 4, "GPU": 2}, 0.25).slots == 4
    assert capacity({"CPU": 4}, 0.25).per_trial == capacity({"CPU": 4, "GPU": 1}, 0).per_trial == {"cpu": 1}
