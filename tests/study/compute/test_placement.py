from collections import Counter
from dataclasses import replace

import pytest

from study.compute import capacity
from study.compute.placement import Placed, Placement
from tests.study.studies import open_search


@pytest.fixture
def placement(tmp_path, monkeypatch):
    """One node with eight cores and a GPU."""
    node = {"NodeID": "a", "NodeManagerAddress": "a", "Alive": True, "Resources": {"CPU": 8, "GPU": 1}}
    monkeypatch.setattr(capacity.ray, "nodes", lambda: [node])
    return lambda models: Placement(
        open_search(tmp_path, models=models, trials=20), capacity.Capacity(None, None, print)
    )


def handed_out(placement):
    """Count the runs that are handed out at the start, when none has begun."""
    placed = []
    while found := placement.next(placed, placed):
        placed.append(found)
    return Counter((other.run.pair.model, other.gpus) for other in placed)


def test_networks_fill_the_gpu_and_other_learners_the_remaining_cores(placement):
    found = handed_out(placement(["pooled_trees", "hats", "pooled_linear", "pooled_kernel"]))
    assert found.pop(("hats", 0.25)) == 4 and all(model != "hats" and not gpus for model, gpus in found) and found


def test_a_run_that_is_out_of_memory_goes_on_with_a_whole_gpu_and_then_on_the_cpu(placement):
    placing, seen = placement(["hats"]), []
    for _ in range(3):
        seen.append(placing.next([], []))
        placing.give_more_room(seen[-1])
    assert [placed.gpus for placed in seen] == [0.25, 1, 0] and len({placed.run.name for placed in seen}) == 1


@pytest.mark.parametrize("starved", [0, 1], ids=["no GPU", "a whole GPU"])
def test_no_run_is_handed_out_ahead_of_a_waiting_one_whose_kind_has_no_worker(placement, starved):
    placing = placement(["hats"])
    running = placing.next([], [])
    waiting = replace(placing.next([running], []), gpus=starved)
    assert placing.next([running, waiting], [waiting]) is None and placing.next([running, waiting], [])


def test_networks_take_every_core_of_a_node_whose_gpu_does_not_work(placement, capsys):
    placing = placement(["hats"])
    for _ in range(2):
        placing.capacity.note(capacity.GpuStatus("a", "lab-3", "the driver is too old"))
    found = handed_out(placing)
    assert found["hats", 0.25] == 4 and found["hats", 0] >= 4
    assert (
        capsys.readouterr().out
        == "The GPU of lab-3 cannot be used, so its cores train instead: the driver is too old\n"
    )


def test_trials_are_drawn_for_the_nodes_that_run_and_the_autoscaler_is_asked_for_the_rest(tmp_path, monkeypatch):
    nodes, asked = [{"NodeID": "head", "NodeManagerAddress": "a", "Alive": True, "Resources": {"CPU": 2}}], []
    monkeypatch.setattr(capacity.ray, "nodes", lambda: nodes)
    monkeypatch.setattr(capacity.autoscaler, "request", asked.append)
    monkeypatch.setattr(capacity.autoscaler, "problems", set)
    promise = capacity.Promise([{"CPU": 4, "GPU": 1}] * 8 + [{"CPU": 2}])
    search = open_search(tmp_path, models=["hats", "deepsets", "pooled_trees"], trials=20)
    placing = Placement(search, capacity.Capacity(None, promise, print))
    assert handed_out(placing) == {("hats", 0): 1, ("deepsets", 0): 1} and asked == [{0.25: 32, 0: 3}]
    assert placing.is_stranded(Placed(search.next(), 0.25))
