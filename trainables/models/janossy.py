from torch import Tensor, nn

from trainables.batch import Batch, Coded, Segments, dense, rowwise
from trainables.kernels.tuples import MOST_SHIFTS, shifts
from trainables.models import Shape
from trainables.models.layers import Elements, kernels, perceptron


class TupleMeans(nn.Module):
    def __init__(self, arity: int) -> None:
        super().__init__()
        self.arity = arity

    def forward(self, x: Tensor, segments: Segments) -> Tensor:
        return kernels(x).tuple_means(x, segments, self.arity)

    def multiply_adds(self, x: Tensor, segments: Segments) -> int:
        tuples = segments.sizes * shifts(segments.sizes, self.arity).clamp(max=MOST_SHIFTS)
        return int(tuples.sum()) * x.shape[1] // self.arity


class Level(nn.Module):
    def __init__(
        self, width: int, hidden_size: int, outputs: int, arity: int, typical_size: float, depth: int, dropout: float
    ) -> None:
        super().__init__()
        self.places = nn.Linear(width, arity * hidden_size)  # f's first layer, a part for each place in a tuple
        self.means = TupleMeans(arity)
        self.rho = perceptron(hidden_size, hidden_size, outputs, depth, dropout)
        self.scale = 1 / max(typical_size, 1)

    def forward(self, x: Tensor | Coded, segments: Segments) -> Tensor:
        means = self.means(dense(rowwise(self.places, x)), segments)
        return self.rho(segments.for_whole(means * segments.sizes[:, None]) * self.scale)


class Janossy(nn.Module):
    """k-ary Janossy pooling (Murphy et al. 2019) at each level, with k = `arity`.

        rho(n * mean over ordered tuples (a, b, ...) of distinct elements of relu(A a + B b + ...))

    The mean is exact for pairs of up to 33 elements and triples of up to 7. Beyond, it is over 32 n random tuples.
    Shapes: [elements, width] to [member sets, hidden] to [examples, outputs].
    """

    def __init__(self, shape: Shape, hidden_size: int, arity: int = 2, depth: int = 1, dropout: float = 0.0) -> None:
        super().__init__()
        self.elements = Elements(shape, hidden_size)
        self.lower = Level(self.elements.width, hidden_size, hidden_size, arity, shape.typical_size, depth, dropout)
        self.upper = Level(hidden_size, hidden_size, shape.outputs, arity, shape.typical_members, depth, dropout)

    def forward(self, batch: Batch) -> Tensor:
        return self.upper(self.lower(self.elements(batch), batch.members), batch.examples)
