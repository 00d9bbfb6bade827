import networkx as nx
import numpy as np
import pytest
from scipy.io import loadmat, savemat
from sklearn.metrics import roc_auc_score

from trainables.tasks import graphsage
from trainables.tasks.graphs import SOURCES, adjacency
from trainables.tasks.hyperlink import Hyperlink


@pytest.fixture
def graph(tmp_path, monkeypatch):
    """Ten communities, in the files of all three networks."""
    graph = nx.planted_partition_graph(10, 20, 0.5, 0.01, seed=0)
    for source in SOURCES.values():
        (tmp_path / source.name).parent.mkdir()
        nx.write_edgelist(graph, tmp_path / source.name, data=False)
    savemat(tmp_path / SOURCES["ppi"].name, {"network": nx.to_scipy_sparse_array(graph, range(200)) * 1.0})
    monkeypatch.setenv("STUDY_DATA", str(tmp_path))
    monkeypatch.setenv("STUDY_CACHE", str(tmp_path / "cache"))
    return graph


@pytest.fixture
def embedded(monkeypatch):
    """The graphs that embeddings were asked of."""
    seen = []

    def embed(matrix, width, seed):
        seen.append(nx.from_scipy_sparse_array(matrix))
        return np.zeros((matrix.shape[0], width), np.float32)

    monkeypatch.setattr(graphsage, "embed", embed)
    return seen


def links(graph, data, m):
    pairs = data.sets.rows.reshape(-1, 2, m).tolist()
    for centre, *others in (subgraph for pair in pairs for subgraph in pair):
        assert graph.degree[centre] >= 2 * m and len(set(others) & set(graph[centre])) == m - 1
    return [{frozenset((a, b)) for a in left for b in right if graph.has_edge(a, b)} for left, right in pairs]


def assert_labels(graph, data, name, m):
    said = [data.classes[int(target)] for target in data.targets]
    found = links(graph, data, m)
    assert said == [str(len(edges)) if name == "ppi" else "link" if edges else "no link" for edges in found]


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("m", [1, 4])
def test_labels_are_those_of_networkx(graph, embedded, name, m):
    assert_labels(graph, Hyperlink(name, m, 100).load(np.random.default_rng(0)), name, m)


@pytest.mark.parametrize(
    ("name", "m", "unlinked"),
    [("cora", 4, 0.935), ("cora", 10, 0.726), ("wiki_vote", 4, 0.467), ("wiki_vote", 10, 0.066), ("ppi", 4, 0.541)],
)
def test_labels_on_the_real_networks(study_data, embedded, monkeypatch, tmp_path, name, m, unlinked):
    monkeypatch.setenv("STUDY_CACHE", str(tmp_path))
    path = study_data / SOURCES[name].name
    if name == "ppi":
        graph = nx.from_scipy_sparse_array(loadmat(path, spmatrix=False)["network"])
    else:
        graph = nx.read_edgelist(path, nodetype=int)
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    graph.remove_nodes_from(list(nx.isolates(graph)))
    data = Hyperlink(name, m, 700).load(np.random.default_rng(0))
    assert_labels(nx.convert_node_labels_to_integers(graph, ordering="sorted"), data, name, m)
    assert (data.targets == 0).mean() == pytest.approx(unlinked, abs=0.04)


def test_by_default_embeddings_see_every_edge_but_those_that_decide_a_label_in_any_split(graph, embedded):
    for embeddings in ("held_out", "whole_graph", "held_out"):
        data = Hyperlink("cora", 4, 100, embeddings).load(np.random.default_rng(0))
    held_out, whole = ({frozenset(edge) for edge in seen.edges} for seen in embedded)  # the third came from the cache
    deciding = set().union(*links(graph, data, 4))
    assert whole == set(map(frozenset, graph.edges))
    assert deciding and held_out == whole - deciding


def test_embeddings_put_neighbours_together(graph):
    vectors = graphsage.embed(adjacency("cora"), 256, 0)
    edges = nx.to_numpy_array(graph, range(200))[np.triu_indices(200, 1)]
    assert vectors.shape == (200, 256)
    assert roc_auc_score(edges, (vectors @ vectors.T)[np.triu_indices(200, 1)]) > 0.9
