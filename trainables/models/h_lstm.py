from torch import nn

from trainables.models import Shape
from trainables.models.chain import Chain
from trainables.models.layers import Elements, Layer, Level, Recurrent, Stack, dropout_layer


class HLSTM(Chain):
    """A bidirectional LSTM over each member set, and another over their last states (HATS, equations 4 and 5).

    Shapes: [elements, width] to [member sets, 2 hidden] to [examples, 2 hidden] to [examples, outputs].
    """

    def __init__(
        self, shape: Shape, hidden_size: int, cell: str = "lstm", depth: int = 1, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.elements = Elements(shape, hidden_size)
        self.lower_stack = Stack(self.elements.width, hidden_size, depth, dropout, bidirectional=True, cell=cell)
        self.lower = Recurrent(self.lower_stack.width, hidden_size, bidirectional=True, last=True, cell=cell)
        self.lower.remember(shape.typical_size)
        self.upper_stack = Stack(self.lower.width, hidden_size, depth, dropout, bidirectional=True, cell=cell)
        self.upper = Recurrent(self.upper_stack.width, hidden_size, bidirectional=True, last=True, cell=cell)
        self.upper.remember(shape.typical_members)
        self.dropout = dropout_layer(dropout)
        self.head = nn.Linear(self.upper.width, shape.outputs)

    def layers(self) -> list[tuple[Layer, Level]]:
        return [
            *self.lower_stack.along("members"),
            (self.lower, "members"),
            (self.dropout, None),
            *self.upper_stack.along("examples"),
            (self.upper, "examples"),
            (self.dropout, None),
            (self.head, None),
        ]
