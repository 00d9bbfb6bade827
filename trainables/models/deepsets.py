from torch import Tensor, nn

from trainables.batch import Batch, rowwise
from trainables.models import Shape
from trainables.models.layers import Elements, kernels, perceptron


class DeepSets(nn.Module):
    """Deep Sets (Zaheer et al. 2017) over all of an example's elements: rho(sum of phi(x)).

    The sum is divided by a constant, the typical number of elements, so that sets of any size start at the same
    scale. Shapes: [elements, hidden] to [examples, hidden] to [examples, outputs].
    """

    reads_in_parts = True

    def __init__(self, shape: Shape, hidden_size: int, depth: int = 1, dropout: float = 0.0) -> None:
        super().__init__()
        self.elements = Elements(shape, hidden_size)
        self.phi = perceptron(self.elements.width, hidden_size, hidden_size, depth, dropout)
        self.rho = perceptron(hidden_size, hidden_size, shape.outputs, depth, dropout)
        self.scale = 1 / max(shape.typical_elements, 1)

    def forward(self, batch: Batch) -> Tensor:
        features, flat = rowwise(self.phi, self.elements(batch)), batch.flat
        return self.rho(flat.for_whole(kernels(features).statistics(features, flat).chunk(4, 1)[0]) * self.scale)
