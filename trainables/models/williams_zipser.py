from torch import Tensor, nn

from trainables.batch import Batch
from trainables.models import Shape
from trainables.models.layers import Elements, Recurrent, from_unit_range


class WilliamsZipser(nn.Module):
    """Williams and Zipser's fully connected network as Heidl et al. use it, over all of an example's elements.

        [h_t, y_t] = sigmoid(W x_t + U [h_t-1, y_t-1] + b)

    The output units are part of the recurrent layer. So they feed back to every unit, and the input reaches
    them past the hidden units. Shapes: [elements, width] to [examples, hidden + outputs].
    """

    def __init__(self, shape: Shape, hidden_size: int) -> None:
        super().__init__()
        self.elements, self.hidden_size = Elements(shape, hidden_size), hidden_size
        units = hidden_size + shape.outputs
        self.units = Recurrent(self.elements.width, units, bidirectional=False, last=True, cell="logistic")

    def forward(self, batch: Batch) -> Tensor:
        return from_unit_range(self.units(self.elements(batch), batch.flat)[:, self.hidden_size :])
