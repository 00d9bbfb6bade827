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
STEPS, EDGES, NEGATIVES = 100, 2048, 256  # training steps, edges per step, and negative samples shared by those edges
SHARPNESS = 8.0  # embeddings have unit length, so their dot products need scaling


def embed(adjacency: "csr_array", width: int, seed: int) -> np.ndarray:
    """Return embeddings of shape [nodes, width], trained so that neighbours are similar and random nodes are not."""
    degrees, ends = np.diff(adjacency.indptr), torch.tensor(np.stack(adjacency.nonzero()), dtype=torch.int64)
    inverse_degrees = torch.tensor(1 / degrees.clip(min=1), dtype=torch.float32)[:, None]
    starts = torch.tensor(adjacency.indptr[:-1], dtype=torch.int64)

    class NeighbourSums(torch.autograd.Function):
        """Multiply by the adjacency matrix. It is symmetric, so the backward pass is the same as the forward."""

        @staticmethod
        def forward(_: object, x: Tensor) -> Tensor:
            return nn.functional.embedding_bag(ends[1], x.detach().contiguous(), starts, mode="sum")

        backward = forward  # type: ignore[assignment]

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        x = torch.cat([torch.randn(len(degrees), INPUTS - 1), torch.tensor(degrees)[:, None].log1p()], 1)
        x = torch.cat([x, inverse_degrees * NeighbourSums.apply(x)], 1)
        first, second = nn.Linear(2 * INPUTS, HIDDEN), nn.Linear(2 * HIDDEN, width)

        def encode(nodes: Tensor) -> Tensor:
            h = nn.functional.normalize(first(x).relu())
            return nn.functional.normalize(
                second(torch.cat([h, inverse_degrees * NeighbourSums.apply(h)], 1).index_select(0, nodes))
            )

        optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], 0.01)
        noise = torch.tensor(degrees**0.75)
        steps = STEPS if adjacency.nnz else 0
        for _ in trange(steps, desc="Node embeddings", leave=False, disable=None):
            edges = ends[:, torch.randint(adjacency.nnz, [EDGES])]
            u, v, others = encode(torch.cat([*edges, noise.multinomial(NEGATIVES, True)])).split(EDGES)
            near, far = SHARPNESS * (u * v).sum(1), SHARPNESS * u @ others.T
            loss = nn.functional.softplus(-near).mean() + nn.functional.softplus(far).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return encode(torch.arange(len(degrees))).detach().numpy()
