"""Unsupervised GraphSAGE (Hamilton, Ying and Leskovec 2017) with the mean aggregator, on the whole graph at once.

The networks have no common node features, so a node's input is a fixed random vector and its log degree.
"""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import trange

if TYPE_CHECKING:
    from scipy.sparse import csr_array

INPUTS, HIDDEN = 128, 128
STEPS, EDGES, NEGATIVES = 100, 2048, 256  # edges in a step, and the random nodes that all are compared with
SHARPNESS = 8.0  # embeddings have length one, so their products need a scale


def embed(adjacency: "csr_array", width: int, seed: int) -> np.ndarray:
    """[nodes, width]: neighbours point the same way, and random nodes do not."""
    degrees, ends = np.diff(adjacency.indptr), torch.tensor(np.stack(adjacency.nonzero()), dtype=torch.int64)
    share = torch.tensor(1 / degrees.clip(min=1), dtype=torch.float32)[:, None]
    starts = torch.tensor(adjacency.indptr[:-1], dtype=torch.int64)

    class NeighbourSums(torch.autograd.Function):
        """A product with the adjacency matrix, which is its own transpose."""

        @staticmethod
        def forward(_: object, x: Tensor) -> Tensor:
            return nn.functional.embedding_bag(ends[1], x.detach().contiguous(), starts, mode="sum")

        backward = forward  # type: ignore[assignment]

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        x = torch.cat([torch.randn(len(degrees), INPUTS - 1), torch.tensor(degrees)[:, None].log1p()], 1)
        x = torch.cat([x, share * NeighbourSums.apply(x)], 1)
        first, second = nn.Linear(2 * INPUTS, HIDDEN), nn.Linear(2 * HIDDEN, width)

        def encode(nodes: Tensor) -> Tensor:
            h = nn.functional.normalize(first(x).relu())
            return nn.functional.normalize(
                second(torch.cat([h, share * NeighbourSums.apply(h)], 1).index_select(0, nodes))
            )

        optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], 0.01)
        noise = torch.tensor(degrees**0.75)
        for _ in trange(STEPS * bool(adjacency.nnz), desc="Node embeddings", leave=False, disable=None):
            edges = ends[:, torch.randint(adjacency.nnz, [EDGES])]
            u, v, others = encode(torch.cat([*edges, noise.multinomial(NEGATIVES, True)])).split(EDGES)
            near, far = SHARPNESS * (u * v).sum(1), SHARPNESS * u @ others.T
            loss = nn.functional.softplus(-near).mean() + nn.functional.softplus(far).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return encode(torch.arange(len(degrees))).detach().numpy()
