from torch import Tensor, nn

from trainables.batch import Batch
from trainables.models import Shape
from trainables.models.layers import Elements, Recurrent, Stack, dropout_layer, from_unit_range, logistic_head


class Elman(nn.Module):
    """Elman's network as Heidl et al. use it, over all of an example's elements: feedback within the hidden layer.

        h_t = sigmoid(W x_t + U h_t-1 + b),   y = sigmoid(V h_n + c)

    Shapes: [elements, width] to [examples, hidden] to [examples, outputs].
    """

    def __init__(self, shape: Shape, hidden_size: int, depth: int = 1, dropout: float = 0.0) -> None:
        super().__init__()
        self.elements = Elements(shape, hidden_size)
        self.stack = Stack(self.elements.width, hidden_size, depth, dropout, bidirectional=False, cell="logistic")
        self.hidden = Recurrent(self.stack.width, hidden_size, bidirectional=False, last=True, cell="logistic")
        self.dropout = dropout_layer(dropout)
        self.head = logistic_head(hidden_size, shape.outputs, 0.5)

    def forward(self, batch: Batch) -> Tensor:
        flat = batch.flat
        state = self.hidden(self.stack(self.elements(batch), flat), flat)
        return from_unit_range(self.head(self.dropout(state)).sigmoid())
