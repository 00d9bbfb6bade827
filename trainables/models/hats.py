from torch import nn

from trainables.models import Shape
from trainables.models.chain import Chain
from trainables.models.layers import AttentionPool, Elements, Layer, Level, Recurrent, Stack, dropout_layer


class HATS(Chain):
    """A bidirectional LSTM with attention pooling at each level (Meng et al. 2019, section 4.1.3).

        h_i = sum over j of alpha_ij h_ij  (equations 4 and 6),   y = sum over i of beta_i y_i  (equation 5)

    Shapes: [elements, 2 hidden] to [member sets, 2 hidden] to [examples, 2 hidden] to [examples, outputs].
    """

    def __init__(
        self, shape: Shape, hidden_size: int, cell: str = "lstm", depth: int = 1, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.elements = Elements(shape, hidden_size)
        self.lower_stack = Stack(self.elements.width, hidden_size, depth, dropout, bidirectional=True, cell=cell)
        self.lower = Recurrent(self.lower_stack.width, hidden_size, bidirectional=True, last=False, cell=cell)
        self.lower_pool = AttentionPool(self.lower.width)
        self.upper_stack = Stack(self.lower.width, hidden_size, depth, dropout, bidirectional=True, cell=cell)
        self.upper = Recurrent(self.upper_stack.width, hidden_size, bidirectional=True, last=False, cell=cell)
        for name, weight in self.upper.named_parameters():
            if "weight_ih" in name:  # Attention starts as a mean, which leaves little of what tells sets apart.
                weight.data *= 2
        self.upper_pool = AttentionPool(self.upper.width)
        self.dropout = dropout_layer(dropout)
        self.head = nn.Linear(self.upper.width, shape.outputs)

    def layers(self) -> list[tuple[Layer, Level]]:
        return [
            *self.lower_stack.along("members"),
            (self.lower, "members"),
            (self.lower_pool, "members"),
            (self.dropout, None),
            *self.upper_stack.along("examples"),
            (self.upper, "examples"),
            (self.upper_pool, "examples"),
            (self.dropout, None),
            (self.head, None),
        ]
