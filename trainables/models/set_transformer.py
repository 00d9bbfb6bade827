from collections.abc import Iterator

import torch
from torch import Tensor, nn

from trainables.batch import Batch, Coded, Segments, dense, rowwise
from trainables.models import Shape
from trainables.models.layers import Elements

LARGE_SET = 32  # a level whose training sets can be larger attends through inducing points
INDUCING_POINTS = 8
HEAD_WIDTH = 16


class Block(nn.Module):
    """MAB(X, Y) = H + rFF(H), with H = X + Multihead(X, Y, Y); all [sets, rows, width].

    The paper's layer normalisation is left out: it hides the magnitude of an element, which many targets need.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = -(-width // HEAD_WIDTH)
        inner = self.heads * -(-width // self.heads)
        self.queries, self.keys_values = nn.Linear(width, inner), nn.Linear(width, 2 * inner)
        self.mix, self.feed = nn.Linear(inner, width), nn.Linear(width, width)

    def forward(self, x: Tensor, y: Tensor, mask: Tensor | None = None) -> Tensor:
        parts = (self.queries(x).expand(len(y), -1, -1), *self.keys_values(y).chunk(2, -1))
        q, k, v = (part.unflatten(-1, (self.heads, part.shape[-1] // self.heads)).transpose(1, 2) for part in parts)
        h = x + self.mix(nn.functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2))
        return h + self.feed(h).relu()


class Level(nn.Module):
    """SAB(X) = MAB(X, X) or ISAB(X) = MAB(X, MAB(I, X)), then PMA(Z) = MAB(S, Z) with one seed."""

    def __init__(self, width: int, hidden_size: int, largest: int) -> None:
        super().__init__()
        self.lift = nn.Linear(width, hidden_size)
        self.induce = Block(hidden_size) if largest > LARGE_SET else None
        self.points = nn.Parameter(torch.randn(1, INDUCING_POINTS, hidden_size)) if self.induce else None
        self.encode, self.pool = Block(hidden_size), Block(hidden_size)
        self.seed = nn.Parameter(torch.randn(1, 1, hidden_size))

    def forward(self, rows: Tensor | Coded, segments: Segments) -> Tensor:
        x = dense(rowwise(self.lift, rows))
        x, sizes = torch.cat([x, x.new_zeros(1, x.shape[1])]), segments.sizes
        pooled = x.new_zeros(len(segments), x.shape[1])
        for groups, longest in _of_like_size(segments):
            place = torch.arange(longest, device=x.device)
            inside = place < sizes[groups, None]
            chosen = torch.where(inside, segments.offsets[groups, None] + place, len(x) - 1)
            z = x.index_select(0, chosen.flatten()).view(*chosen.shape, x.shape[1])
            mask = (inside | (place == 0))[:, None, None]  # an empty set attends to one row of zeros
            z = self.encode(z, self.induce(self.points, z, mask)) if self.induce else self.encode(z, z, mask)
            pooled = pooled.index_copy(0, groups, self.pool(self.seed, z, mask)[:, 0])
        return pooled


def _of_like_size(segments: Segments) -> Iterator[tuple[Tensor, int]]:
    """Groups to pad together, and their length. Off the CPU that is all of them, since sizes cannot be read."""
    if not segments.offsets.is_cpu or not len(segments):
        yield torch.arange(len(segments), device=segments.offsets.device), max(segments.longest, 1)
        return
    sizes = segments.sizes.clamp(min=1)
    classes = sizes.clamp(min=8).log2().ceil()
    for size_class in classes.unique():
        groups = (classes == size_class).nonzero()[:, 0]
        yield groups, int(sizes[groups].max())


class SetTransformer(nn.Module):
    """The Set Transformer (Lee et al. 2019) at each level: self-attention, then pooling by attention.

    Shapes: [elements, width] to [member sets, hidden] to [examples, hidden] to [examples, outputs].
    """

    def __init__(self, shape: Shape, hidden_size: int) -> None:
        super().__init__()
        self.elements = Elements(shape, hidden_size)
        self.lower = Level(self.elements.width, hidden_size, shape.largest_set)
        self.upper = Level(hidden_size, hidden_size, shape.most_members)
        self.head = nn.Linear(hidden_size, shape.outputs)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.upper(self.lower(self.elements(batch), batch.members), batch.examples))
