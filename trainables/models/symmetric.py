import torch
from torch import Tensor, nn

from trainables.batch import Batch, Coded, Segments, dense, rowwise
from trainables.data.preprocessing import UNSEEN
from trainables.models import Shape
from trainables.models.layers import Elements, kernels, perceptron

POOLINGS = {
    "extremes": ("max", "min"),
    "moments": ("sum", "mean", "spread"),
    "all": ("sum", "mean", "spread", "max", "min"),
}
DIRECTIONS = 4  # along which pairs are compared


def shares(tokens: Tensor, segments: Segments) -> Tensor:
    """[rows, columns]: one over the number of rows in its group that hold the same token; one for an unseen token."""
    keys = (tokens.T * (len(segments) + 1) + segments.ids(len(tokens))).contiguous()
    ordered = keys.sort().values
    counts = (torch.searchsorted(ordered, keys, right=True) - torch.searchsorted(ordered, keys)).T
    return 1 / torch.where(tokens == UNSEEN, 1, counts)


class Pairs(nn.Module):
    """Along each of a few learned directions, the extremes of a + b and |a - b| over pairs of neighbours.

    They include the closest pair, and the largest and smallest sum, of all pairs: sorting finds those without
    listing the pairs. Shapes: [rows, width] to [groups, 4 * DIRECTIONS].
    """

    def __init__(self, width: int, typical_size: float) -> None:
        super().__init__()
        self.directions = nn.Linear(width, DIRECTIONS, bias=False)
        self.typical_size = max(typical_size, 1)

    def forward(self, rows: Tensor | Coded, segments: Segments) -> Tensor:
        x = dense(rowwise(self.directions, rows))
        a = x.gather(0, kernels(x).order_within(x, segments))
        place, end = torch.arange(len(x), device=x.device), segments.spread(segments.offsets[1:], len(x))
        back = place - (segments.spread(segments.sizes, len(x)) > 1).long()  # the last repeats the pair before it
        b = a.index_select(0, torch.where(place + 1 < end, place + 1, back))
        _, _, top, bottom = kernels(x).statistics(torch.cat([a + b, (a - b).abs()], 1), segments).chunk(4, 1)
        # Among n values, the least gap is about 1 / n^2 of their range.
        return torch.cat([top, bottom[:, :DIRECTIONS], (bottom[:, DIRECTIONS:] * self.typical_size**2).asinh()], 1)


class Level(nn.Module):
    """Pools a perceptron of each row and, if `direct`, the row itself: [rows, width] to [groups, self.width]."""

    def __init__(
        self,
        width: int,
        hidden_size: int,
        typical_size: float,
        pooling: str,
        deviation: bool,
        pairs: bool,
        direct: bool,
        depth: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.blocks, self.deviation, self.direct = POOLINGS[pooling], deviation, direct
        self.scale = 1 / max(typical_size, 1)
        self.phi = perceptron(width * (1 + deviation), hidden_size, hidden_size, depth, dropout)
        self.pairs = Pairs(width, typical_size) if pairs else None
        self.width = len(self.blocks) * (hidden_size + width * direct) + 4 * DIRECTIONS * pairs

    def forward(self, x: Tensor | Coded, segments: Segments) -> Tensor:
        given = x
        of_rows = [kernels(x).statistics(x, segments)] if self.deviation or self.direct else []
        if self.deviation:
            mean = of_rows[0].chunk(4, 1)[0] / segments.sizes.clamp(min=1)[:, None]
            given = torch.cat([dense(x), dense(x) - segments.spread(mean, len(x))], 1)
        of_features = kernels(x).statistics(rowwise(self.phi, given), segments)
        pooled = [block for found in [of_features, *of_rows * self.direct] for block in self._blocks(found, segments)]
        return torch.cat([*pooled, *([self.pairs(x, segments)] if self.pairs else [])], 1)

    def _blocks(self, statistics: Tensor, segments: Segments) -> list[Tensor]:
        sizes = segments.sizes.clamp(min=1)[:, None]
        total, squares, top, bottom = statistics.chunk(4, 1)
        blocks = {
            "sum": lambda: segments.for_whole(total) * self.scale,
            "mean": lambda: total / sizes,
            "spread": lambda: (squares / sizes + 1e-4).sqrt(),  # the root has no slope at zero
            "max": lambda: top,
            "min": lambda: bottom,
        }
        return [blocks[name]() for name in self.blocks]


class Symmetric(nn.Module):
    """The network that Heidl et al. call for: built of symmetric functions, so invariant at both levels.

    A level maps each row by a perceptron, which may also see the row's deviation from its set's mean, and pools
    the results; it may add features of pairs. `deviation` is "none", "members" (the upper level) or "both".
    The upper level also pools its rows as they are: a maximum or minimum of maxima is a union or an intersection,
    which training is slow to find through a perceptron. Plain sets need no upper level.

    With `repeats`, an element also sees how often each of its tokens occurs in its member set and in its example.
    Embeddings alone would have to learn, token by token, that two elements are the same.
    """

    def __init__(
        self,
        shape: Shape,
        hidden_size: int,
        pooling: str = "all",
        deviation: str = "both",
        pairs: bool = True,
        repeats: bool = False,
        depth: int = 1,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.elements, self.repeats = Elements(shape, hidden_size), repeats
        width = self.elements.width + len(shape.vocabularies) * (1 + (shape.most_members > 1)) * repeats
        self.lower = Level(
            width, hidden_size, shape.typical_size, pooling, deviation == "both", pairs, False, depth, dropout
        )
        self.upper = None
        if shape.most_members > 1:
            self.upper = Level(
                self.lower.width,
                hidden_size,
                shape.typical_members,
                pooling,
                deviation != "none",
                pairs,
                True,
                depth,
                dropout,
            )
        self.head = perceptron((self.upper or self.lower).width, hidden_size, shape.outputs, depth, dropout)

    def forward(self, batch: Batch) -> Tensor:
        x, levels = self.elements(batch), [batch.members, batch.flat] if self.upper else [batch.flat]
        if self.repeats:
            x = torch.cat([dense(x), *(shares(batch.tokens, groups) for groups in levels)], 1)
        pooled = self.lower(x, levels[0])
        return self.head(self.upper(pooled, batch.examples) if self.upper else pooled)
