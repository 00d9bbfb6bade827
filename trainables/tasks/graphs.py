"""Load the three networks of HATS as undirected graphs without self-loops."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from trainables.errors import InputError
from trainables.tasks.downloads import Source

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Graph = Literal["cora", "wiki_vote", "ppi"]
SOURCES = {
    "cora": Source("cora/cora.cites", "https://linqs-data.soe.ucsc.edu/public/lbc/cora.tgz"),
    "wiki_vote": Source("wiki_vote/Wiki-Vote.txt", "https://snap.stanford.edu/data/wiki-Vote.txt.gz"),
    "ppi": Source("ppi/Homo_sapiens.mat", "http://snap.stanford.edu/node2vec/Homo_sapiens.mat"),
}


def adjacency(graph: Graph) -> "csr_array":
    """Return the graph's symmetric 0/1 adjacency matrix, with sorted indices.

    The nodes that have an edge are numbered from 0, in the order of their identifiers in the file.
    """
    from scipy import sparse  # slow to import, and most tasks do not need it

    path = SOURCES[graph].fetch()
    edges = _read_edges(path)
    nodes, edges = np.unique(edges[edges[:, 0] != edges[:, 1]], return_inverse=True)
    if not len(nodes):
        raise InputError(f"{path} holds no edges")
    rows, columns = np.unique(np.concatenate([edges, edges[:, ::-1]]), axis=0).T
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(nodes),) * 2)


def _read_edges(path: Path) -> np.ndarray:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        if path.suffix == ".mat":
            return np.column_stack(loadmat(path, spmatrix=False)["network"].nonzero())
        return np.loadtxt(path, dtype=np.int64, ndmin=2, usecols=(0, 1), encoding="utf-8-sig")
    except (ValueError, KeyError, OSError, MatReadError) as error:
        expected = 'a matrix named "network"' if path.suffix == ".mat" else "two node numbers on each line"
        raise InputError(f"{path}: expected {expected}; {error}") from error
