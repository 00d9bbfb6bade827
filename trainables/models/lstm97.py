from torch import Tensor, nn

from trainables.batch import Batch
from trainables.models import Shape
from trainables.models.layers import Elements, Recurrent, Stack, dropout_layer, from_unit_range, logistic_head


class LSTM97(nn.Module):
    """The LSTM of Hochreiter and Schmidhuber (1997) as Heidl et al. use it, over all of an example's elements.

        c_t = c_t-1 + i_t g_t,   h_t = o_t (2 sigmoid(c_t) - 1),   y = sigmoid(V h_n + b)

    It has no forget gate, and error flows back in time through c alone. Shapes: [elements, width] to
    [examples, hidden] to [examples, outputs].
    """

    def __init__(self, shape: Shape, hidden_size: int, depth: int = 1, dropout: float = 0.0) -> None:
        super().__init__()
        self.elements = Elements(shape, hidden_size)
        self.stack = Stack(self.elements.width, hidden_size, depth, dropout, bidirectional=False, cell="lstm97")
        self.cells = Recurrent(self.stack.width, hidden_size, bidirectional=False, last=True, cell="lstm97")
        self.dropout = dropout_layer(dropout)
        self.head = logistic_head(hidden_size, shape.outputs, 0.2)

    def forward(self, batch: Batch) -> Tensor:
        flat = batch.flat
        state = self.cells(self.stack(self.elements(batch), flat), flat)
        return from_unit_range(self.head(self.dropout(state)).sigmoid())
