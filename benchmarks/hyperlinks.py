"""Why the hyperlinks on PPI are far below the paper's 0.91: what its constants imply, and what any model could reach.

It needs STUDY_DATA or the three graphs in the cache.
"""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from trainables.tasks.graphs import adjacency
from trainables.tasks.graphsage import embed
from trainables.tasks.hyperlink import WIDTH

EXAMPLES = 5000
PAPER = "0.936 / 0.518 / 0.465 | 0.938 / 0.517 / 0.410"  # Its J-LSTM, which barely varies between seeds.


def neighbours(graph, node):
    return graph.indices[graph.indptr[node] : graph.indptr[node + 1]]


def star(graph, m, rng, least_degree):
    centre = rng.choice(np.flatnonzero(np.diff(graph.indptr) >= least_degree))
    return [centre, *rng.permutation(neighbours(graph, centre))[: m - 1]]


def walk(graph, m, rng):
    nodes = [rng.integers(graph.shape[0])]
    while len(nodes) < m:
        nodes.append(rng.choice(neighbours(graph, nodes[-1])))
    return nodes


READINGS = {
    "a node of degree 2m or more, and m - 1 neighbours": lambda graph, m, rng: star(graph, m, rng, 2 * m),
    "any node, and up to m - 1 neighbours": lambda graph, m, rng: star(graph, m, rng, 1),
    "a random walk": walk,
    "any m nodes": lambda graph, m, rng: rng.choice(graph.shape[0], m, replace=False),
}


def pairs_of_nodes(graph, reading, m, rng):
    """Return the example and the two nodes of every pair that could be a hyperlink."""
    subgraphs = ([set(reading(graph, m, rng)) for _ in range(2)] for _ in range(EXAMPLES))
    return np.array([(i, u, v) for i, (left, right) in enumerate(subgraphs) for u in left for v in right]).T


def labels(graph, examples, u, v, counted):
    links = np.bincount(examples, graph[u, v]).astype(int)
    return links if counted else links.clip(max=1)


def commonest_share(graph, reading, m, counted):
    found = labels(graph, *pairs_of_nodes(graph, reading, m, np.random.default_rng(0)), counted)
    return np.bincount(found).max() / EXAMPLES


def link_model(graph, vectors, pairs):
    """Return a function that gives the chance of an edge. Its trees are told both degrees, and learn edge by edge."""
    degrees = np.diff(graph.indptr)

    def features(u, v):
        sorted_degrees = np.sort([degrees[u], degrees[v]], axis=0)
        return np.column_stack([*sorted_degrees, np.einsum("ij,ij->i", vectors[0][u], vectors[1][v]), u == v])

    trees = HistGradientBoostingClassifier(random_state=0).fit(features(*pairs), graph[*pairs] > 0)
    return lambda u, v: trees.predict_proba(features(u, v))[:, 1]


def accuracies(graph, reading, m, vectors):
    """Return the accuracy for the number of links, and for whether there is one, from the chances of all pairs."""
    rng, drawn = np.random.default_rng(0), []
    training, test = (pairs_of_nodes(graph, reading, m, rng) for _ in range(2))
    chance = link_model(graph, vectors, training[1:, :200_000])
    for examples, u, v in (training, test):
        chances = chance(u, v)
        drawn.append(np.column_stack([np.bincount(examples, each) for each in (chances, chances**2)]))
    for counted in (True, False):
        trees = HistGradientBoostingClassifier(max_depth=2, max_iter=40, l2_regularization=10, random_state=0)
        trees.fit(drawn[0], labels(graph, *training, counted))
        yield trees.score(drawn[1], labels(graph, *test, counted))


def main():
    graphs = {name: adjacency(name) for name in ("cora", "wiki_vote", "ppi")}
    print("| Share of the commonest label: Cora / Wiki-vote / PPI | m = 4 | m = 10 |\n|---|--:|--:|")
    print(f"| paper | {PAPER} |")
    for name, reading in READINGS.items():
        shares = ([commonest_share(graph, reading, m, key == "ppi") for key, graph in graphs.items()] for m in (4, 10))
        print(f"| {name} | {' | '.join(' / '.join(f'{share:.3f}' for share in row) for row in shares)} |", flush=True)

    ppi = graphs["ppi"]
    sage, (values, directions) = embed(ppi, WIDTH, 0), np.linalg.eigh(ppi.toarray())
    largest = np.abs(values).argsort()[-WIDTH:]
    embeddings = {
        "GraphSAGE": (sage, sage),
        "the best factors of the graph": (directions[:, largest] * values[largest], directions[:, largest]),
    }
    print("\n| PPI: accuracy of the count / of any link | Embeddings | m = 4 | m = 10 |\n|---|---|--:|--:|")
    for name, reading in list(READINGS.items())[:2]:
        for kind, vectors in embeddings.items():
            cells = (" / ".join(f"{each:.3f}" for each in accuracies(ppi, reading, m, vectors)) for m in (4, 10))
            print(f"| {name} | {kind} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
