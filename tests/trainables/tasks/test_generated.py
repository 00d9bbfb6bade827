import networkx as nx
import numpy as np
import pytest

from trainables.tasks import TASKS

LABELS = {
    "intersection_binary": lambda sets: bool(set.intersection(*sets)),
    "intersection_sum": lambda sets: sum(set.intersection(*sets)),
    "union_sum": lambda sets: sum(set.union(*sets)),
    "unique_count": lambda sets: len(set.union(*sets)),
    "unique_sum": lambda sets: sum(set.union(*sets)),
}


def member_sets(sets, example):
    members = sets.members[sets.example_offsets[example] : sets.example_offsets[example + 1]]
    return [sets.tokens[sets.member_offsets[m] : sets.member_offsets[m + 1], 0].tolist() for m in members]


@pytest.mark.parametrize("name", LABELS)
@pytest.mark.parametrize("m", [1, 5, 10])
def test_arithmetic_labels_are_those_of_python_sets(name, m):
    data = TASKS[name](m=m, examples=100).load(np.random.default_rng(0))
    examples = [member_sets(data.sets, example) for example in range(300)]
    assert {tuple(map(len, example)) for example in examples} == {(m,) * 4}
    assert data.targets.tolist() == [LABELS[name](list(map(set, example))) for example in examples]
    assert sorted([*data.train, *data.validation, *data.test]) == list(range(300))


def assert_adamic_adar_is_networkxs(path, examples):
    graph = nx.convert_node_labels_to_integers(nx.read_edgelist(path, nodetype=int), ordering="sorted")
    data = TASKS["adamic_adar"](examples=examples).load(np.random.default_rng(0))
    pairs = data.sets.members.reshape(-1, 2).tolist()
    assert len(set(map(frozenset, pairs))) == 3 * examples
    assert data.targets.min() > 0
    np.testing.assert_allclose(data.targets, [index for *_, index in nx.adamic_adar_index(graph, pairs)], atol=1e-8)
    assert member_sets(data.sets, 7) == [sorted(graph[node]) for node in pairs[7]]
    np.testing.assert_allclose(np.exp(data.sets.reals[:, 0]), [graph.degree[n] for n in data.sets.tokens[:, 0]])


def test_adamic_adar_on_a_made_graph(tmp_path, monkeypatch):
    (tmp_path / "cora").mkdir()
    nx.write_edgelist(nx.gnm_random_graph(60, 300, seed=0, directed=True), tmp_path / "cora/cora.cites", data=False)
    monkeypatch.setenv("STUDY_DATA", str(tmp_path))
    assert_adamic_adar_is_networkxs(tmp_path / "cora/cora.cites", 100)


def test_adamic_adar_on_cora(study_data):
    assert_adamic_adar_is_networkxs(study_data / "cora/cora.cites", 10_000)
