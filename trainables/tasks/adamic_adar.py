"""The Adamic/Adar index of two nodes from their neighbour sets (HATS, section 5.2 and equation 3)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from trainables.data import Dataset, Sets, offsets_of
from trainables.errors import InputError
from trainables.tasks.common import data_file, require_between, thirds

GRAPHS = {"cora": ("cora/cora.cites", "https://linqs-data.soe.ucsc.edu/public/lbc/cora.tgz")}


@dataclass(frozen=True)
class AdamicAdar:
    """An element is a neighbour's identifier and the logarithm of its degree. Pairs have a common neighbour."""

    graph: Literal["cora"] = "cora"
    examples: int = 10_000  # in each of the three splits

    def __post_init__(self) -> None:
        require_between("examples", self.examples, 10, 1_000_000)

    def load(self, rng: np.random.Generator) -> Dataset:
        from scipy import sparse  # slow to import, and only this task needs it

        nodes, neighbours = _read_edges(data_file(*GRAPHS[self.graph])).T
        degrees = np.bincount(nodes)
        adjacency = sparse.csr_array((np.ones(len(nodes)), (nodes, neighbours)))
        weights = sparse.diags_array(1 / np.log(degrees.clip(min=2)))  # a common neighbour has degree 2 or more
        index = sparse.triu(adjacency @ weights @ adjacency, k=1).tocoo()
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


def _read_edges(path: Path) -> np.ndarray:
    """[edges, 2], sorted, each in both directions, without loops, and with nodes numbered from 0."""
    try:
        edges = np.loadtxt(path, dtype=np.int64, ndmin=2, usecols=(0, 1), encoding="utf-8-sig")
    except ValueError as error:
        raise InputError(f"{path}: expected two node numbers on each line; {error}") from error
    edges = np.unique(edges[edges[:, 0] != edges[:, 1]], return_inverse=True)[1].reshape(-1, 2)
    if not len(edges):
        raise InputError(f"{path} holds no edges")
    return np.unique(np.concatenate([edges, edges[:, ::-1]]), axis=0)
