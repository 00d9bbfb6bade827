from itertools import zip_longest

import torch
from torch import Tensor, nn

from trainables.batch import Batch, Coded, Segments, dense, rowwise
from trainables.models import Shape
from trainables.models.layers import Elements, dropout_layer, padded

LARGE_SET = 32  # a level whose training sets can be larger attends through inducing points
INDUCING_POINTS = 8
HEAD_WIDTH = 16


class Block(nn.Module):
    """MAB(X, Y) = H + rFF(H), with H = X + Multihead(X, Y, Y); all [sets, rows, width].

    The paper's layer normalisation is left out: it hides the magnitude of an element, which many targets need.
    """

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.heads = -(-width // HEAD_WIDTH)
        inner = self.heads * -(-width // self.heads)
        self.queries, self.keys_values = nn.Linear(width, inner), nn.Linear(width, 2 * inner)
        self.mix, self.feed = nn.Linear(inner, width), nn.Linear(width, width)
        self.dropout = dropout_layer(dropout)

    def forward(self, x: Tensor, y: Tensor, mask: Tensor | None = None) -> Tensor:
        parts = (self.queries(x).expand(len(y), -1, -1), *self.keys_values(y).chunk(2, -1))
        q, k, v = (part.unflatten(-1, (self.heads, part.shape[-1] // self.heads)).transpose(1, 2) for part in parts)
        h = x + self.mix(nn.functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2))
        return h + self.dropout(self.feed(h).relu())


class Level(nn.Module):
    """`depth` times SAB(X) = MAB(X, X) or ISAB(X) = MAB(X, MAB(I, X)), then PMA(Z) = MAB(S, Z) with one seed."""

    def __init__(self, width: int, hidden_size: int, largest: int, depth: int, dropout: float) -> None:
        super().__init__()
        self.lift = nn.Linear(width, hidden_size)
        self.induce = Block(hidden_size, dropout) if largest > LARGE_SET else None
        self.points = nn.Parameter(torch.randn(1, INDUCING_POINTS, hidden_size)) if self.induce else None
        self.encode, self.pool = Block(hidden_size, dropout), Block(hidden_size, dropout)
        self.seed = nn.Parameter(torch.randn(1, 1, hidden_size))
        # The blocks after the first. All share the inducing points.
        self.more_encode = nn.ModuleList(Block(hidden_size, dropout) for _ in range(depth - 1))
        self.more_induce = nn.ModuleList(Block(hidden_size, dropout) for _ in range(depth - 1 if self.induce else 0))

    def forward(self, rows: Tensor | Coded, segments: Segments) -> Tensor:
        x = dense(rowwise(self.lift, rows))
        x = torch.cat([x, x.new_zeros(1, x.shape[1])])
        pooled = x.new_zeros(len(segments), x.shape[1])
        for groups, longest in segments.of_like_size(len(x)):
            z, mask = padded(x, segments, groups, longest)
            mask = mask[:, None, None]
            for encode, induce in zip_longest([self.encode, *self.more_encode], [self.induce, *self.more_induce]):
                z = encode(z, induce(self.points, z, mask)) if induce else encode(z, z, mask)
            pooled = pooled.index_copy(0, groups, self.pool(self.seed, z, mask)[:, 0])
        return pooled


class SetTransformer(nn.Module):
    """The Set Transformer (Lee et al. 2019) at each level: self-attention, then pooling by attention.

    Shapes: [elements, width] to [member sets, hidden] to [examples, hidden] to [examples, outputs].
    """

    reads_in_parts = True

    def __init__(self, shape: Shape, hidden_size: int, depth: int = 1, dropout: float = 0.0) -> None:
        super().__init__()
        self.elements = Elements(shape, hidden_size)
        self.lower = Level(self.elements.width, hidden_size, shape.largest_set, depth, dropout)
        self.upper = Level(hidden_size, hidden_size, shape.most_members, depth, dropout)
        self.head = nn.Linear(hidden_size, shape.outputs)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.upper(self.lower(self.elements(batch), batch.members), batch.examples))
