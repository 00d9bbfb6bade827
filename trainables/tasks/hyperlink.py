"""Predict whether an edge joins two subgraphs, from the embeddings of their nodes (HATS, section 5.3)."""

import hashlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from trainables.data import Dataset, Sets
from trainables.errors import InputError
from trainables.tasks.common import require_between, thirds
from trainables.tasks.downloads import cached
from trainables.tasks.graphs import Graph, adjacency

if TYPE_CHECKING:
    from scipy.sparse import csr_array

WIDTH = 256
EMBEDDING_VERSION = 1  # raise it when graphsage.py changes what it computes


@dataclass(frozen=True)
class Hyperlink:
    """A subgraph is a node of degree 2m or more and m - 1 of its neighbours. On PPI the class counts the edges."""

    graph: Graph = "cora"
    m: int = 4
    examples: int = 10_000  # in each of the three splits
    embeddings: Literal["held_out", "whole_graph"] = "held_out"

    def __post_init__(self) -> None:
        require_between("m", self.m, 1, 20)
        require_between("examples", self.examples, 10, 50_000)

    def load(self, rng: np.random.Generator) -> Dataset:
        graph, count = adjacency(self.graph), 3 * self.examples
        subgraphs = self._subgraphs(graph, 2 * count, rng)
        left, right = subgraphs[::2].repeat(self.m, 1), np.tile(subgraphs[1::2], self.m)  # every pair of their nodes
        linked = graph[left.ravel(), right.ravel()].reshape(left.shape) > 0
        train, validation, test = thirds(self.examples)
        if self.embeddings == "held_out":
            # Hide the linking edges from the embeddings. Do so for the training examples too, or a model would learn a
            # cue that the test examples lack.
            graph[left[linked], right[linked]] = graph[right[linked], left[linked]] = 0
            graph.eliminate_zeros()

        if self.graph == "ppi":
            # Subgraphs may share nodes, and an edge within the shared part would show up from both ends.
            edges = np.where(linked, np.minimum(left, right) * graph.shape[0] + np.maximum(left, right), -1)
            numbers, targets = np.unique(np.count_nonzero(np.diff(np.sort(edges), prepend=-1), 1), return_inverse=True)
            classes = tuple(map(str, numbers))
        else:
            targets, classes = linked.any(1), ("no link", "link")
        origin, vectors = _embeddings(graph, int(rng.integers(2**31)))
        sets = Sets.of(np.full(2 * count, self.m), np.full(count, 2), reals=vectors, rows=subgraphs.ravel())
        return Dataset(
            sets, np.asarray(targets, np.float64), "classes", "accuracy", train, validation, test, classes, origin
        )

    def _subgraphs(self, graph: "csr_array", count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw `count` subgraphs. Each row of the result is a centre node followed by m - 1 of its neighbours."""
        degrees = np.diff(graph.indptr)
        if degrees.max() < 2 * self.m:
            raise InputError(f"no node of {self.graph} has {2 * self.m} neighbours; lower m")
        centres = rng.choice(np.flatnonzero(degrees >= 2 * self.m), count)
        places = np.zeros((count, self.m - 1), np.int64)
        for i in range(self.m - 1):  # Floyd's sampling without replacement
            last = degrees[centres] - (self.m - 1) + i
            drawn = rng.integers(last + 1)
            places[:, i] = np.where((places[:, :i] == drawn[:, None]).any(1), last, drawn)
        return np.column_stack([centres, graph.indices[graph.indptr[centres, None] + places]]).astype(np.int64)


def _embeddings(graph: "csr_array", seed: int) -> tuple[str, np.ndarray]:
    """Return a name that identifies all that the node embeddings depend on, and the embeddings."""

    def train() -> dict[str, np.ndarray]:
        from trainables.tasks.graphsage import embed  # torch is slow to import

        return {"vectors": embed(graph, WIDTH, seed)}

    digest = hashlib.sha256(np.concatenate([[seed], graph.indptr, graph.indices]).astype(np.int64).tobytes())
    name = f"graphsage-{EMBEDDING_VERSION}-{digest.hexdigest()[:16]}"
    return name, cached(name, train)["vectors"]
