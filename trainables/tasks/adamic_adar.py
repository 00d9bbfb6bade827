"""Predict the Adamic/Adar index of two nodes from their neighbour sets (HATS, section 5.2 and equation 3)."""

from dataclasses import dataclass

import numpy as np

from trainables.data import Dataset, Sets, offsets_of
from trainables.tasks.common import require_between, thirds
from trainables.tasks.graphs import Graph, adjacency


@dataclass(frozen=True)
class AdamicAdar:
    """An example is two nodes with a common neighbour. An element is a neighbour's identifier and its log degree."""

    graph: Graph = "cora"
    examples: int = 10_000  # in each of the three splits

    def __post_init__(self) -> None:
        require_between("examples", self.examples, 10, 1_000_000)

    def load(self, rng: np.random.Generator) -> Dataset:
        from scipy import sparse  # slow to import, and most tasks do not need it

        graph = adjacency(self.graph)
        degrees, neighbours = np.diff(graph.indptr), graph.indices.astype(np.int64)
        weights = sparse.diags_array(1 / np.log(degrees.clip(min=2)))  # a common neighbour has degree 2 or more
        index = sparse.triu(graph @ weights @ graph, k=1).tocoo()
        require_between(f"examples on {self.graph}", self.examples, 10, index.nnz // 3)
        chosen = rng.permutation(np.lexsort((index.col, index.row)))[: 3 * self.examples]
        sets = Sets(
            tokens=neighbours[:, None],
            reals=np.log(degrees[neighbours])[:, None].round(9),  # rounded, so that machines agree on the fingerprint
            member_offsets=offsets_of(degrees),
            members=np.column_stack([index.row, index.col])[chosen].ravel().astype(np.int64),
            example_offsets=np.arange(len(chosen) + 1) * 2,
        )
        train, validation, test = thirds(self.examples)
        return Dataset(sets, index.data[chosen].round(9), "real", "mae", train, validation, test)
